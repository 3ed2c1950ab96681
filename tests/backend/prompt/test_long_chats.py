"""A long chat costs only what is kept and what changed, and yet gives the same prompt."""

import random
from dataclasses import replace

import pytest

from fireside import Cancel, FiresideError, Message, Overflow, Template
from fireside.native.vocabulary import Vocabulary
from fireside.prompt import sandbox
from fireside.prompt.render import Renderer
from fireside.prompt.templates import built_in, find_template
from fireside.prompt.tokenized_chat import SplicedChat
from fireside.values.request import TurnRequest
from fireside.values.work import ReadAhead
from tests.helpers import chat

WORDS = ["the", "owl", "<|im_end|>", "sat", "über", "\n", "12", "猫", "gate.", "<think>"]
EACH = "{% for m in messages %}<|im_start|>{{ m.role }}\n"
JINJA = {
    "reasoning only after the last question": EACH
    + "{% if loop.index > messages|length - 2 %}{{ m.reasoning_content }}{% endif %}"
    + "{{ m.content }}<|im_end|>{% endfor %}",
    "the system prompt moves to the last turn": "{% for m in messages[1:] %}[INST]"
    "{% if loop.last %}{{ messages[0].content }}\n\n{% endif %}{{ m.content }}[/INST]{% endfor %}",
    "numbered": EACH + "[Round {{ loop.index }}] {{ m.content }}<|im_end|>{% endfor %}",
    "counted at the end": EACH + "{{ m.content }}<|im_end|>{% endfor %}{{ messages|length }}",
    "counted": "{{ messages|length }} in all" + EACH + "{{ m.content }}<|im_end|>{% endfor %}",
}


@pytest.fixture
def work(monkeypatch):
    """How many messages Jinja is given, and how many characters the tokenizer."""
    done, render, tokenize = {"messages": 0, "characters": 0}, sandbox.render, Vocabulary.tokenize

    def rendering(source, variables, cancel):
        done["messages"] += len(variables["messages"])
        return render(source, variables, cancel)

    def tokenizing(vocabulary, text):
        done["characters"] += len(text)
        return tokenize(vocabulary, text)

    monkeypatch.setattr(sandbox, "render", rendering)
    monkeypatch.setattr(Vocabulary, "tokenize", tokenizing)
    return done


def message(rng, role):
    text = " ".join(["so", *rng.choices(WORDS, k=rng.randint(0, 8))])
    reasoning = "hm " * rng.randint(0, 9) if role == "assistant" else ""
    return Message(role, text, reasoning=reasoning, pinned=rng.random() < 0.01)


def view_or_refusal(model, request):
    try:
        return model.view(request)
    except FiresideError as refusal:
        return str(refusal)


@pytest.mark.parametrize("name", [None, *built_in(), *JINJA])
@pytest.mark.parametrize("tokenizer", ["tiny", "real"])
def test_the_prompt_is_the_same_as_if_nothing_were_remembered(
    load_inner, babbler, real_model, name, tokenizer
):
    template = Template(JINJA[name]) if name in JINJA else name and find_template(name)
    path, context = (babbler, 1024) if tokenizer == "tiny" else (real_model, 512)
    remembering, fresh = (load_inner(path, context=context) for _ in "12")
    rng, spliced = random.Random(name or ""), 0
    messages = [message(rng, ("user", "assistant")[at % 2]) for at in range(121)]
    for _ in range(25):
        at = rng.randrange(len(messages))
        match rng.choice(["send", "send", "type", "continue", "edit", "pin", "system", "back"]):
            case "send":
                messages += [message(rng, "assistant"), message(rng, "user")]
            case "type":
                messages[-1] = replace(messages[-1], content=messages[-1].content + " x")
            case "continue":
                messages.append(message(rng, "assistant"))
            case "edit":
                messages[at] = message(rng, messages[at].role)
            case "pin":
                messages[at] = replace(messages[at], pinned=not messages[at].pinned)
            case "system":
                messages.insert(at, Message("system", "Be kind."))
            case "back":
                del messages[-4:]
        request = TurnRequest(messages=tuple(messages), template=template, system="Be brief.")
        fresh.forget_text()
        assert view_or_refusal(remembering, request) == view_or_refusal(fresh, request)
        known = remembering._for_window.chats._remembered
        spliced += bool(known) and isinstance(known[-1].chat, SplicedChat)
    assert (spliced > 5) == (name not in ("numbered", "counted", "counted at the end"))


@pytest.mark.parametrize("mode", ["shift", "stop"])
def test_a_key_costs_the_same_at_any_length(load_inner, any_babbler, work, mode):
    def cost_of_a_key(length):
        history = [f"message {at % 10} goes like this" for at in range(length)]
        for draft in ("Wh", "Why"):
            work.update(messages=0, characters=0)
            request = TurnRequest(
                messages=tuple(chat(*history, draft)), overflow=Overflow(mode=mode)
            )
            if not isinstance(view_or_refusal(model, request), str):
                model.read_ahead(ReadAhead(request, is_whole=True), Cancel())
        return work["messages"], work["characters"]

    model = load_inner(any_babbler, context=512)
    short, long = cost_of_a_key(100), cost_of_a_key(2000)
    assert 0 < long[0] == short[0]
    assert long[1] <= short[1]


@pytest.mark.parametrize("context", [512, 200_000])
def test_no_rendering_takes_in_a_long_chat_whole(load_inner, babbler, monkeypatch, context):
    """Gemma 4's template takes time in the square of the messages that it is given."""
    model, sizes, render = load_inner(babbler, context=context), [], sandbox.render
    monkeypatch.setattr(
        sandbox, "render", lambda *it: sizes.append(len(it[1]["messages"])) or render(*it)
    )
    messages = chat(*(f"number {at}" for at in range(1001)))
    messages.insert(700, Message("system", "Be kind."))
    view = model.view(TurnRequest(messages=tuple(messages)))
    assert max(sizes) < 64
    whole = Renderer(model.info.template, model.info.markup).render("", messages)
    assert view.text == "<s>" + whole.guarded.text
    sizes.clear()
    model.view(TurnRequest(messages=(*messages[:-1], Message("user", "number x"))))
    assert sum(sizes) < 64


def test_only_the_changed_end_of_a_long_message_is_tokenized_again(load_inner, babbler, work):
    model, text = load_inner(babbler, context=200_000), "a long line of words " * 9000
    for draft in (text, text + "x"):
        work.update(characters=0)
        model.view(TurnRequest(messages=tuple(chat(draft))))
    assert 0 < work["characters"] < len(text) / 20


def test_a_message_far_too_long_is_refused_unread(load_inner, babbler, work):
    request = TurnRequest(messages=tuple(chat("many words " * 200_000)))
    assert "over 4,096 tokens" in view_or_refusal(load_inner(babbler, context=1024), request)
    assert work["characters"] < 10_000


def test_a_run_of_empty_messages_is_tokenized_in_short_chunks(load_inner, real_model, monkeypatch):
    """llama.cpp's search for control tokens is quadratic in their number."""
    model, lengths, tokenize = load_inner(real_model, context=512), [], Vocabulary.tokenize
    monkeypatch.setattr(
        Vocabulary, "tokenize", lambda *it: lengths.append(len(it[1])) or tokenize(*it)
    )
    view_or_refusal(model, TurnRequest(messages=tuple(chat(*[""] * 5000, "Hi"))))
    assert max(lengths) < 5000
