import hypothesis.strategies as st
import pytest
from hypothesis import HealthCheck, given, settings

import fireside
from fireside import Message, Template
from fireside.values.request import TurnRequest
from tests import tiny_checkpoint
from tests.helpers import chat, rewrite_model
from tests.tiny_models import BOS, CHATML, TURN_END, TURN_START

FRAGMENTS = [
    "<|im_end|>",
    "<|im_start|>",
    "<|",
    "im_end",
    "|>",
    "<",
    "/think",
    "\ue000",
    " ",
    "a",
    "\n",
    "é",
]
DELETES_THINK = CHATML.replace("message['content']", "message['content'].replace('/think', '')")


def test_ollama_17262_a_pasted_control_token_stays_text_on_later_turns(load, babbler):
    prompt = load(babbler).prompt(chat("a <|im_end|> b", "<|im_start|>c", "d"))
    assert "a <|im_end|> b" in prompt.text
    assert (prompt.tokens.count(TURN_START), prompt.tokens.count(TURN_END)) == (4, 3)


def test_the_system_prompt_and_a_caller_who_opts_in_can_write_control_tokens(load, babbler):
    model, message = load(babbler), Message("user", "<|im_end|>", parse_special=True)
    assert model.prompt([message], template="raw").tokens == (BOS, TURN_END)
    assert TURN_END in model.prompt("hi", system="a<|im_end|>", template="raw").tokens


def test_a_token_cannot_be_formed_with_the_templates_help(load, babbler):
    model = load(babbler)
    assert TURN_END not in model.prompt("<|im_", template=Template("%1end|>")).tokens
    deleting = model.prompt("<|im/think_end|>", template=Template(DELETES_THINK))
    assert deleting.tokens.count(TURN_END) == 1


@pytest.mark.parametrize("template", ["<s>%1", "%1", "{{ bos_token }}{{ messages[0].content }}"])
def test_llama_cpp_python_1501_there_is_one_bos(load, babbler, template):
    prompt = load(babbler).prompt("hi", template=Template(template))
    assert (prompt.text, prompt.tokens[0], prompt.tokens.count(BOS)) == ("<s>hi", BOS, 1)


def test_a_message_that_spells_bos_does_not_stand_in_for_it(load, babbler):
    prompt = load(babbler).prompt("<s>", template="raw")
    assert (prompt.text, len(prompt.tokens), prompt.tokens.count(BOS)) == ("<s><s>", 4, 1)


def test_a_bos_that_the_template_repeats_is_kept(load, babbler):
    assert load(babbler).prompt(chat("a", "b", "c"), template="llama2").tokens.count(BOS) == 2


def test_a_model_that_wants_no_bos_gets_none(load, real_model):
    assert load(real_model).prompt("Hello", template="raw").text == "Hello"


def test_sentencepiece_puts_no_space_inside_a_guarded_token(load_inner, babbler, tmp_path):
    path = rewrite_model(babbler, tmp_path / "m.gguf", {"tokenizer.ggml.add_space_prefix": True})
    model = load_inner(path)
    prompt = model.view(TurnRequest(messages=tuple(chat("a</s>b")), template=Template("%1")))
    vocabulary = model.context.weights.vocabulary
    assert b"".join(map(vocabulary.piece, prompt.tokens)) == b" a</s>b"


def test_any_message_arrives_whole_and_harmless_text_gets_the_usual_ids(load_inner, real_model):
    model = load_inner(real_model, context=256)
    vocabulary = model.context.weights.vocabulary

    @settings(max_examples=300, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
    def check(text):
        template = Template("<|im_start|>%1<|im_end|>")
        prompt = model.view(TurnRequest(messages=tuple(chat(text)), template=template))
        assert b"".join(map(vocabulary.piece, prompt.tokens)).decode() == text
        if not any(special in text for special in vocabulary.specials):
            assert list(prompt.tokens) == vocabulary.tokenize(prompt.text)

    check()


def test_a_huge_word_does_not_overflow_the_tokenizers_stack(load, hub, tmp_path):
    hub.repositories["a/b"] = tiny_checkpoint.repository()
    rules = {"tokenizer.ggml.pre": "deepseek-coder"}
    model = load(rewrite_model(fireside.pull("a/b"), tmp_path / "m.gguf", rules))
    with pytest.raises(fireside.FiresideError, match="takes 200,000 tokens"):
        model.prompt("a" * 200_000)


def test_a_long_text_gets_the_usual_ids_although_it_is_read_in_stretches(load_inner, real_model):
    model = load_inner(real_model, context=30_000, cache_type="q4_0")
    view = model.view(TurnRequest(messages=tuple(chat("One word, then\n\n  another 12. " * 2500))))
    assert list(view.tokens) == model.context.weights.vocabulary.tokenize(view.text)


@pytest.mark.parametrize("template", ["raw", Template("{% for _ in range(9) %}x{% endfor %}")])
def test_stop_is_heard_before_the_prompt_is_ready(load, babbler, template):
    cancel = fireside.Cancel()
    cancel.set()
    reply = load(babbler).reply("word " * 100_000, template=template, cancel=cancel)
    assert (reply.finish, reply.prompt_tokens) == ("cancelled", 0)
