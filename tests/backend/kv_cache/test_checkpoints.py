import pytest

from fireside.kv_cache import checkpoints
from fireside.native.sequence import Sequence
from tests.backend.kv_cache.test_read_ahead import WORDS, ask, read_ahead, request

LONG = "the quick brown fox " * 15


@pytest.fixture(params=["sliding", "recurrent", "hybrid"])
def model(request, load_inner, babblers):
    return load_inner(babblers[request.param], cache=False)


@pytest.fixture
def copies(monkeypatch):
    """The lengths at which a checkpoint was copied out of the engine."""
    taken, real = [], Sequence.checkpoint
    monkeypatch.setattr(Sequence, "checkpoint", lambda it: taken.append(len(it)) or real(it))
    return taken


def test_typing_takes_none(model, copies):
    earlier = (LONG, ask(model, request(LONG)).text)
    read_ahead(model, request(*earlier, ""), is_whole=False)
    copies.clear()
    words = WORDS * 4
    for count in range(1, len(words)):
        draft = " ".join(words[:count])
        read_ahead(model, request(*earlier, draft), is_whole=False)
        read_ahead(model, request(*earlier, f"{draft} {words[count][:2]}"))  # A pause in mid-word.
    assert copies == []
    reply = ask(model, request(*earlier, " ".join(words)))
    assert reply.prompt_tokens - reply.reused_tokens == len(" night") + len("^\n^assistant\n")


def test_deleting_a_word_does_not_cost_a_pasted_text(model, copies):
    for draft in (LONG.strip(), f"{LONG}why is"):
        read_ahead(model, request(draft), is_whole=False)
    assert ask(model, request(f"{LONG}how")).reused_tokens >= len(LONG)


@pytest.mark.parametrize("room", [0.5, 2.5])
def test_they_keep_to_the_budget_and_the_next_turn_still_has_one(model, monkeypatch, room):
    texts, [slot] = [LONG], model.slots.idle
    ask(model, request(*texts))
    each = slot.sequence.checkpoint_size()
    monkeypatch.setattr(checkpoints, "BUDGET", int(room * each))
    for _ in range(5):
        texts += ["A reply that was rewritten.", LONG]
        reply = ask(model, request(*texts))
        assert 0 < slot._checkpoints.size <= max(1, room) * each
        assert reply.prompt_tokens - reply.reused_tokens < 2 * len(LONG)
