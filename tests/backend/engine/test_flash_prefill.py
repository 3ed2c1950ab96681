import llama_cpp
import numpy as np
import pytest

from fireside import Cancel, Piece, Progress
from fireside.engine import flash_prefill
from fireside.native.state_layout import swap_layout
from fireside.values.request import TurnRequest
from tests import cache_shapes
from tests.helpers import chat, greedy

LONG = "the quick brown fox jumps over the lazy dog " * 20


@pytest.fixture(autouse=True)
def pays_on_a_tiny_model(monkeypatch):
    monkeypatch.setattr(flash_prefill, "LEAST_BYTES", 0)


def run(model, *texts, cancel=None):
    return model.run(
        TurnRequest(messages=tuple(chat(*texts)), sampling=greedy(8)), cancel or Cancel()
    )


def kinds(model, monkeypatch):
    """Return a list that gets, for each batch, whether it had flash attention."""
    seen, decode = [], llama_cpp.llama_decode
    monkeypatch.setattr(
        llama_cpp,
        "llama_decode",
        lambda *it: seen.append(model.context.is_flash_prefilling) or decode(*it),
    )
    return seen


def test_a_long_prompt_has_it_and_its_reply_does_not(load_inner, babbler, monkeypatch):
    *_, expected = run(load_inner(babbler, flash_attn="off", cache=False), LONG)
    model = load_inner(babbler, speculate="off")
    seen = kinds(model, monkeypatch)
    *_, reply = run(model, LONG)
    assert (reply.text, seen) == (expected.text, [False] + [True] * 3 + [False] * 7)
    seen.clear()
    *_, later = run(model, LONG, reply.text, "And a short one.")
    assert (later.reused_tokens > len(LONG), any(seen)) == (True, False)


def test_the_first_token_does_not_wait_for_the_switch_back(load_inner, babbler):
    model = load_inner(babbler)
    events = run(model, LONG)
    next(each for each in events if isinstance(each, Piece))
    assert model.context.is_flash_prefilling


def test_a_state_that_is_saved_meanwhile_serves_a_context_without(load_inner, babbler):
    *_, expected = run(load_inner(babbler, flash_attn="off", cache=False), LONG)
    model = load_inner(babbler)
    events = run(model, LONG)
    next(each for each in events if isinstance(each, Progress) and each.done > 400)
    events.close()
    assert model.context.is_flash_prefilling
    model.slots.save()
    model.slots._cache.wait()
    *_, reply = run(load_inner(babbler, flash_attn="off"), LONG)
    assert (reply.text, reply.reused_tokens > 400) == (expected.text, True)


def test_stop_leaves_the_usual_kind_and_the_tokens(load_inner, babbler):
    model, cancel = load_inner(babbler, cache=False), Cancel()
    events = run(model, LONG, cancel=cancel)
    next(each for each in events if model.context.is_flash_prefilling)
    cancel.set()
    *_, reply = events
    assert (reply.finish, model.context.is_flash_prefilling) == ("cancelled", False)
    assert model.context.used_cells == 128


@pytest.mark.parametrize("settings", [{"flash_attn": "off"}, {"cache_type": "f32"}, {}])
def test_it_is_left_off_if_asked_or_if_the_state_is_of_another_kind(
    load_inner, babbler, tmp_path, monkeypatch, settings
):
    path = babbler if settings else cache_shapes.write(tmp_path / "m.gguf", "latent")
    model, cancel = load_inner(path, **settings), Cancel()
    seen = kinds(model, monkeypatch)
    for _ in run(model, LONG, cancel=cancel):
        if len(seen) == 3:
            cancel.set()
    assert (seen, model.context.used_cells) == ([False] * 3, 192)


def test_a_converted_state_is_what_the_engine_gives_with_flash_attention(load_inner, babbler):
    states = []
    for flash_attn in ("off", "on"):
        slot = load_inner(babbler, flash_attn=flash_attn).slots.idle[0]
        slot.extend(list(range(300, 340)), Cancel())
        states.append(slot.sequence.state())
    original, (converted, expected) = states[0].copy(), states
    swap_layout(converted)
    np.testing.assert_allclose(
        converted[-1000:].view(np.float16), expected[-1000:].view(np.float16), atol=0.02
    )
    swap_layout(converted)
    assert (converted == original).all()
    with pytest.raises(ValueError, match="reshape"):
        swap_layout(converted[:-2])
