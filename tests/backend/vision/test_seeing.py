"""A prompt with pictures gives the model what llama.cpp's own helper gives it."""

import json

import llama_cpp
import numpy as np
import pytest

from fireside import Cancel, FiresideError, Format, Message, Notice, Sampling, Tool
from fireside.decode.speculative.budget import DraftBudget, DraftPlan
from fireside.engine import flash_prefill
from fireside.native.context import LlamaContext
from fireside.native.projector import Projector
from fireside.values.parts import Image, Text
from fireside.values.tools import ToolChoice, ToolResult
from tests import calling_models, tiny_models, tiny_vision
from tests.families import PONDERS
from tests.helpers import greedy
from tests.seeing import answer, asking, assert_alike, blotches, prompt_of, showing

WIDE, TALL, SMALL = blotches(0), blotches(1, (40, 90)), blotches(2, (16, 16))
OPENING, CLOSING = "<s><|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n"


def first_logits(model, *messages):
    seen = []

    def note(ids, logits, _reply):
        seen.append(logits[np.argsort(ids)].copy())
        return logits

    answer(model, *messages, sampling=Sampling(max_tokens=1, samplers=[note]))
    return seen[0]


def checked_answer(model, reference, prompt, *messages, **fields):
    """Return the greedy reply, whose first and last logits must be the helper's for `prompt`."""

    def compare(ids, logits, reply):
        if len(reply) in (0, 11):
            assert_alike(logits, reference.logits([*prompt, *map(int, reply)])[ids])
            compared.append(len(reply))
        return logits

    compared, sampling = [], greedy(12, samplers=[compare, "temperature"])
    reply = answer(model, *messages, sampling=sampling, **fields)
    assert compared == [0, 11]
    return reply


@pytest.mark.parametrize("batch_size", [None, 7])
def test_the_tokens_and_the_logits_are_the_helpers(
    load_inner, any_seeing_babbler, reference_for, batch_size
):
    model = load_inner(any_seeing_babbler, batch_size=batch_size)
    reference, replies = reference_for(any_seeing_babbler), set()
    for message, parts in [
        (showing(WIDE), [WIDE, "what is it"]),
        (showing(blotches(3)), [blotches(3), "what is it"]),
        (showing(SMALL, text=""), [SMALL]),
        (showing(TALL, WIDE, WIDE), [TALL, WIDE, WIDE, "what is it"]),
        (showing(Text("a"), WIDE, Text("b"), TALL, text="c"), ["a", WIDE, "b", TALL, "c"]),
    ]:
        prompt = [OPENING, *parts, CLOSING]
        tokens = model.view(asking(message)).tokens
        assert [each if each >= 0 else None for each in tokens] == reference.tokens(prompt)
        reply = checked_answer(model, reference, prompt, message)
        assert reply.prompt_tokens == len(tokens)
        replies.add(reply.text)
    assert len(replies) == 5


@pytest.mark.parametrize("kind", ["mrope", "deepstack", "hybrid_mrope"])
def test_these_models_would_notice_rows_and_columns_mixed_up(
    load_inner, seeing_babblers, monkeypatch, kind
):
    def transposed(*arguments):
        tile = shape(*arguments)
        return tile._replace(grid=tile.grid[..., [0, 2, 1, 3]])

    path, shape = seeing_babblers[kind], Projector._shape
    right = first_logits(load_inner(path, cache=False), showing(WIDE))
    monkeypatch.setattr(Projector, "_shape", transposed)
    with pytest.raises(AssertionError):
        assert_alike(first_logits(load_inner(path, cache=False), showing(WIDE)), right)


def test_that_model_would_notice_a_causal_picture(load_inner, seeing_babblers, monkeypatch):
    path = seeing_babblers["non_causal"]
    right = first_logits(load_inner(path, cache=False), showing(WIDE))
    monkeypatch.setattr(llama_cpp, "llama_set_causal_attn", lambda *_: None)
    with pytest.raises(AssertionError):
        assert_alike(first_logits(load_inner(path, cache=False), showing(WIDE)), right)


def test_a_picture_of_an_odd_shape_is_read(load_inner, any_seeing_babbler):
    model = load_inner(any_seeing_babbler)
    for size in ((1, 1), (900, 15), (15, 900), (33, 31), (900, 1), (1, 900), (65, 1)):
        assert answer(model, showing(blotches(0, size))).generated_tokens == 12


def test_the_view_gives_each_picture_its_place_and_its_cost(load_inner, any_seeing_babbler):
    model = load_inner(any_seeing_babbler)
    view = model.view(asking(showing(WIDE, SMALL)))
    assert prompt_of(view) == [OPENING, WIDE, SMALL, "what is it" + CLOSING]
    assert view.image_tokens == (model.count(WIDE, Cancel()), model.count(SMALL, Cancel()))
    assert sum(view.image_tokens) == len(view.tokens) - len(model.view(asking(showing())).tokens)


def test_what_stands_for_a_picture_is_text_when_it_is_typed(load_inner, seeing_babbler):
    model = load_inner(seeing_babbler)
    plain = model.view(asking(showing(WIDE, text="x")))
    [(span, _)] = plain.images
    label, marks = plain.text[span.start : span.stop], "\ue000" * 2
    for typed in (label, marks + label + marks, "<__media__>", "<global-img>", "<image>"):
        view = model.view(asking(showing(WIDE, text=typed)))
        assert prompt_of(view) == [OPENING, WIDE, typed + CLOSING]
        assert len(view.tokens) == len(plain.tokens) - 1 + len(typed.encode())


def test_flash_prefill_changes_no_reply(load_inner, any_seeing_babbler, reference_for, monkeypatch):
    monkeypatch.setattr(flash_prefill, "LEAST_BYTES", 0)
    model, seen, decode = load_inner(any_seeing_babbler), [], llama_cpp.llama_decode

    def recording(context, batch):
        seen.append(bool(batch.embd) and model.context.is_flash_prefilling)
        return decode(context, batch)

    message = showing(Text("a lazy dog " * 30), WIDE, Text("a fox " * 50), TALL)
    monkeypatch.setattr(llama_cpp, "llama_decode", recording)
    prompt = prompt_of(model.view(asking(message)))
    checked_answer(model, reference_for(any_seeing_babbler), prompt, message)
    assert any(seen) or model.context.needs_checkpoints


@pytest.mark.parametrize("drafts", ["n-grams", "model"])
@pytest.mark.parametrize("kind", ["tiles", "mrope", "non_causal"])
def test_drafts_and_penalties_go_with_pictures(
    load_inner, seeing_babblers, tmp_path, monkeypatch, kind, drafts
):
    def two_turns(**engine):
        model = load_inner(seeing_babblers[kind], cache=False, **engine)
        sampling = greedy(50, repeat_penalty=1.3, dry_multiplier=1)
        asked = showing(WIDE, text="the quick brown fox jumps over the lazy dog")
        first = answer(model, asked, sampling=sampling).text
        return first, answer(
            model, asked, Message("assistant", first), showing(TALL), tokens=50
        ).text

    def recording(context, batch, abort):
        outputs.append(batch[0].outputs)
        return decode(context, batch, abort)

    plain, outputs, decode = two_turns(speculate="off"), [], LlamaContext.decode
    monkeypatch.setattr(LlamaContext, "decode", recording)
    monkeypatch.setattr(
        DraftBudget, "plan", lambda _, chance, most, cost=0: DraftPlan(2 + cost, min(most, 5))
    )
    small = tiny_models.write_random(
        tmp_path / "small.gguf", "attention", vocabulary=tiny_vision.vocabulary()
    )
    assert two_turns(draft_model=small if drafts == "model" else None) == plain
    assert max(outputs) > 1


def test_a_format_holds_beside_a_picture(load, seeing_babbler):
    model, words = load(seeing_babbler), {"type": "string", "pattern": "^[a-z]{12}$"}
    options = {"constraint": Format.json_schema(words), "sampling": greedy(40)}
    replies = {json.loads(model.reply([showing(it)], **options).text) for it in (WIDE, TALL)}
    assert [len(each) for each in replies] == [12, 12]


def test_reasoning_is_set_apart_beside_a_picture(load, tmp_path, encoded):
    pieces = [b"<ponder>", b"It is red.", b"</ponder>", b"Red"]
    model = load(tiny_vision.write_scripted(tmp_path, pieces, chat_template=PONDERS))
    reply = model.reply([showing(WIDE)])
    assert (reply.reasoning, reply.text, len(encoded)) == ("It is red.", "Red", 5)


def test_a_tools_result_can_be_a_picture(load_inner, tmp_path, reference_for):
    path = tiny_vision.write_seeing(tmp_path, chat_template=calling_models.TEMPLATE)
    model, tools = load_inner(path), (Tool("screen", "Takes a screenshot."),)
    asked = asking(showing(SMALL), tools=tools, tool_choice=ToolChoice.of("screen"), tokens=200)
    *_, reply = model.run(asked, Cancel())
    call = reply.tool_calls[0]
    result = Message("tool", "Taken.", parts=(ToolResult(call.id, call.name), WIDE))
    messages = (showing(SMALL), Message("assistant", "", parts=[call]), result)
    prompt = prompt_of(model.view(asking(*messages, tools=tools)))
    assert [each for each in prompt if isinstance(each, Image)] == [SMALL, WIDE]
    assert "<|im_start|>tool" in prompt[2]
    checked_answer(model, reference_for(path), prompt, *messages, tools=tools)


def test_a_model_that_cannot_see_goes_on_as_text_and_says_so(load_inner, babbler):
    model = load_inner(babbler)
    messages = (showing(WIDE), Message("assistant", "a cat"), Message("user", "sure"))
    *events, reply = model.run(asking(*messages), Cancel())
    [notice] = [each.text for each in events if isinstance(each, Notice)]
    assert "cannot see pictures" in notice
    assert WIDE.name in notice
    as_text = Message("user", f"{WIDE.for_model()}\n\nwhat is it")
    assert reply.text == answer(model, as_text, *messages[1:]).text


def test_a_projector_whose_markers_the_model_lacks_is_named(load_inner, babbler, seeing_babblers):
    model = load_inner(babbler, mmproj=tiny_vision.projector_of(seeing_babblers["tiles"]))
    with pytest.raises(FiresideError, match="is another model's projector"):
        answer(model, showing(SMALL))


def test_a_chat_of_text_never_loads_the_projector(load_inner, seeing_babbler, monkeypatch):
    loads, load = [], Projector._load
    monkeypatch.setattr(Projector, "_load", lambda *it: loads.append(it) or load(*it))
    model = load_inner(seeing_babbler)
    answer(model, showing())
    model.count("some text", Cancel())
    model.forget_tokens("a")
    assert (model.info.can_see, len(loads)) == (True, 0)
    for image in (WIDE, TALL):
        answer(model, showing(image))
    assert len(loads) == 1


@pytest.mark.parametrize(
    ("data", "size", "complaint"),
    [
        (WIDE.data[:-90], (96, 64), "is damaged"),
        (b"not a picture", (96, 64), "is damaged"),
        (WIDE.data, (64, 96), "is not 64 by 96"),
        (WIDE.data, (0, 0), "cannot take"),
        (WIDE.data, (-1, 64), "cannot take"),
        (WIDE.data, (10**6, 10**6), "is not 1000000 by"),
    ],
    ids=["cut", "text", "another size", "empty", "negative", "vast"],
)
@pytest.mark.parametrize("kind", ["tiles", "mrope"])
def test_a_picture_that_is_not_what_it_claims_is_refused_by_name(
    load_inner, seeing_babblers, kind, data, size, complaint
):
    model = load_inner(seeing_babblers[kind])
    with pytest.raises(FiresideError, match=f"odd.png.*{complaint}"):
        answer(model, showing(Image("odd.png", data, *size)))
    assert answer(model, showing(SMALL)).generated_tokens == 12
