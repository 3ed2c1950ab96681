"""An automatic context starts small, and follows the chat."""

import logging

import llama_cpp
import pytest

from fireside import Cancel, FiresideError, Notice, Reply
from fireside.engine import allocator
from fireside.files.cache_folder import CacheFolder
from fireside.native import parked
from fireside.values.request import TurnRequest
from tests import tiny_models
from tests.helpers import chat, greedy, rewrite_model

TEXT = "the quick brown fox " * 10


@pytest.fixture(autouse=True)
def small_start(monkeypatch):
    monkeypatch.setattr(allocator, "FIRST_CELLS", 256)


def run(model, *texts, tokens=8):
    return list(
        model.run(TurnRequest(messages=tuple(chat(*texts)), sampling=greedy(tokens)), Cancel())
    )


def notices(events):
    return " ".join(each.text for each in events if isinstance(each, Notice))


@pytest.fixture
def decoded(monkeypatch):
    """The number of tokens in each batch."""
    sizes, decode = [], llama_cpp.llama_decode
    monkeypatch.setattr(
        llama_cpp, "llama_decode", lambda *it: sizes.append(it[1].n_tokens) or decode(*it)
    )
    return sizes


def test_it_reaches_the_trained_length_and_a_short_chat_does_not_pay(load_inner, babbler, tmp_path):
    model = load_inner(
        rewrite_model(babbler, tmp_path / "m.gguf", {"llama.context_length": 50_000})
    )
    run(model, "hi")
    assert (model.info.context, model.context.cells) == (50_000, 256)
    assert run(model, TEXT * 50)[-1].dropped_messages == 0
    assert model.context.cells == 16384
    run(model, "hi")
    model.slots.compact()
    assert model.context.cells == 512


@pytest.mark.parametrize("is_ram_short", [False, True])
def test_growing_keeps_the_kv_cache(
    load_inner, any_babbler, decoded, monkeypatch, home, is_ram_short
):
    options = {"cache": False, "speculate": "off"}
    expected = run(load_inner(any_babbler, context=2048, **options), TEXT, tokens=900)[-1]
    model = load_inner(any_babbler, **options)
    if is_ram_short:
        monkeypatch.setattr(parked, "cpu", type("Full", (), {"available_memory": int}))
        monkeypatch.setattr("fireside.native.sequence.Sequence.state", None)
    decoded.clear()
    reply = run(model, TEXT, tokens=900)[-1]
    assert (reply.text, model.context.cells) == (expected.text, 2048)
    assert sum(decoded) == reply.prompt_tokens + 899
    assert not list(home.glob("resizing-*"))


def test_guesses_and_a_draft_model_go_on_across_a_resize(load_inner, babblers):
    for kind in ("attention", "sliding"):
        plain = load_inner(babblers[kind], context=2048, speculate="off", cache=False)
        drafting = load_inner(babblers[kind], draft_model=babblers["attention"], cache=False)
        assert run(drafting, TEXT, tokens=600)[-1].text == run(plain, TEXT, tokens=600)[-1].text


def test_a_context_that_the_user_set_is_never_resized(load_inner, babbler):
    model = load_inner(babbler, context=1000)
    run(model, "hi")
    model.slots.compact()
    assert (model.info.context, model.context.cells) == (1000, 1000)


def test_a_saved_state_that_is_longer_than_the_prompt_is_restored(load, babbler):
    with load(babbler) as first:
        first.reply(TEXT, sampling=greedy(1500))
    again = load(babbler).reply(TEXT, sampling=greedy(1))
    assert again.reused_tokens == again.prompt_tokens - 1


@pytest.mark.parametrize("kind", ["attention", "sliding", "hybrid"])
def test_memory_that_was_taken_shortens_the_context_and_says_so(
    load_inner, babblers, kind, free_ram
):
    model = load_inner(babblers[kind])
    run(model, TEXT * 2)
    free_ram(0)
    events = run(model, TEXT * 2, "Yes.", TEXT, tokens=600)
    assert "can now reach only 1,024 tokens" in notices(events)
    assert (events[-1].finish, events[-1].dropped_messages) == ("length", 2)
    assert model.info.context == model.info.plan.longest_context == 1024


def test_a_dip_in_memory_does_not_stop_a_growth_that_fits(load_inner, babbler, free_ram):
    model = load_inner(babbler)
    free_ram(140_000_000)
    assert (notices(run(model, TEXT * 15)), model.context.cells) == ("", 4096)


def test_a_short_chat_brings_the_limit_back(load_inner, babbler, free_ram):
    model = load_inner(babbler)
    run(model, TEXT * 4)
    free_ram(0)
    run(model, TEXT * 4, "Yes.", TEXT * 7)
    assert model.info.context == 2048
    run(model, "hi")
    model.slots.compact()
    assert model.info.context == tiny_models.TRAINED_CONTEXT


def test_a_prompt_that_no_longer_fits_loses_old_turns_or_is_refused(load_inner, babbler, free_ram):
    model = load_inner(babbler)
    run(model, TEXT * 3)
    free_ram(0)
    assert run(model, TEXT * 3, "Yes.", TEXT * 3)[-1].dropped_messages == 2
    with pytest.raises(FiresideError, match="1,024"):
        run(model, TEXT * 6)


@pytest.fixture
def refuse_contexts(monkeypatch):
    """Call it with the most cells that llama.cpp is to make a context of."""
    create = llama_cpp.llama_init_from_model

    def above(most):
        def limited(model, parameters):
            return create(model, parameters) if parameters.n_ctx <= most else None

        monkeypatch.setattr(llama_cpp, "llama_init_from_model", limited)

    return above


def test_a_failed_resize_keeps_the_tokens_and_takes_what_it_can(
    load_inner, babbler, refuse_contexts
):
    model = load_inner(babbler, cache=False)
    first = run(model, TEXT)[-1]
    refuse_contexts(800)
    events = run(model, TEXT, first.text, TEXT * 2)
    assert "only 768 tokens" in notices(events)
    assert events[-1].reused_tokens >= first.prompt_tokens


def test_a_context_that_is_lost_is_made_again(load_inner, any_babbler, refuse_contexts):
    model = load_inner(any_babbler)
    expected = run(model, TEXT)[-1].text
    refuse_contexts(0)
    for text in (TEXT * 3, TEXT):
        with pytest.raises(FiresideError, match="cannot be made"):
            run(model, text)
    refuse_contexts(4096)
    assert run(model, TEXT)[-1].text == expected


def test_a_model_with_two_sets_of_rope_factors_never_changes_between_them(
    load_inner, babbler, monkeypatch
):
    monkeypatch.setattr("fireside.models.inspect.ModelFile.long_rope_above", 1024)
    model = load_inner(babbler)
    run(model, TEXT * 12)
    run(model, "hi")
    model.slots.compact()
    assert model.context.cells == 1280


def test_each_resize_is_logged_without_the_text(load_inner, babbler, caplog):
    caplog.set_level(logging.INFO, "fireside")
    run(load_inner(babbler), TEXT * 2)
    assert caplog.text.count("resize: 256 cells, 9 sequences and 0 GPU layers to 1024") == 1
    assert "fox" not in caplog.text


def test_a_long_prompt_is_saved_before_its_reply_ends(load_inner, load, any_babbler):
    model = load_inner(any_babbler)
    turn = TurnRequest(messages=tuple(chat(TEXT * 3)), sampling=greedy(tiny_models.TRAINED_CONTEXT))
    events = model.run(turn, Cancel())
    while len(model.slots._slots[0].tokens) < 640:
        assert not isinstance(next(events), Reply)
    model.slots._cache.wait()
    assert CacheFolder().size()
    other = load(any_babbler).reply(TEXT * 3, sampling=greedy(1))
    assert other.reused_tokens >= other.prompt_tokens - 16
    events.close()
