"""Several versions of one reply, written at once over the shared cells of their prompt."""

import itertools

import pytest

from fireside import Message, Overflow, Sampling
from fireside.engine import flash_prefill
from fireside.native import parked
from tests import tiny_models
from tests.helpers import chat, greedy, rewrite_model
from tests.logprob_checks import assert_fresh, assert_same
from tests.seeing import blotches, showing
from tests.turns import request

PROMPT = "the quick brown fox jumps over the lazy dog " * 7
_groups = map(str, itertools.count())


def seeded(tokens, seed=1):
    return Sampling(seed=seed, max_tokens=tokens, temperature=1.5)


def add_versions(model, prompt=PROMPT, tokens=30, versions=range(4), group=None, **fields):
    options = {"sampling": seeded(tokens), "logprobs": 0, "group": group or next(_groups)} | fields
    return [model.add(prompt, version=each, **options) for each in versions]


def length(model, prompt=PROMPT):
    return len(model.model.view(request(prompt)).tokens)


@pytest.fixture
def check(load_inner):
    """Finish versions, and check every token of each against a fresh evaluation."""

    def finish_and_check(model, jobs, prompt=PROMPT):
        model.finish()
        fresh = load_inner(model.model.info.path, cache=False, context=1024)
        for job in jobs:
            assert model.reply(job).finish == "length"
            assert_fresh(fresh, fresh.view(request(prompt)).tokens, model.logprobs(job))

    return finish_and_check


def test_each_equals_its_seed_alone_and_the_prompt_is_read_once(turns, any_babbler):
    model = turns(any_babbler, context=640, cache=False)
    assert 2 * length(model) > 640
    jobs = add_versions(model, reuses_cache=False)
    model.finish()
    assert model.decoded(*jobs) == length(model) + 4 * 29
    assert sum(len(batch) == 4 for batch in model.batches) == 29
    assert len({model.reply(job).text for job in jobs}) == 4
    for version, job in enumerate(jobs):
        _, alone = model.write(PROMPT, sampling=seeded(30, 1 + version), logprobs=0)
        assert_same(model.logprobs(job), alone)


def test_pictures_are_shared_and_survive_a_resize(turns, any_seeing_babbler):
    model, prompt = turns(any_seeing_babbler, cache=False), [showing(blotches())]
    jobs = add_versions(model, prompt, tokens=12)
    while len(model.logprobs(jobs[-1])) < 4:
        model.step()
    context = model.model.context
    context.resize(context.cells, context.capacity)
    model.finish()
    assert model.decoded(*jobs) == length(model, prompt) + 4 * 11
    for version, job in enumerate(jobs):
        _, alone = model.write(prompt, sampling=seeded(12, 1 + version), logprobs=0)
        assert_same(model.logprobs(job), alone)


@pytest.mark.parametrize("place", ["RAM", "files"])
def test_a_growing_context_keeps_every_token(turns, check, any_babbler, monkeypatch, place):
    monkeypatch.setattr("fireside.engine.allocator.FIRST_CELLS", 256)
    if place == "files":
        monkeypatch.setattr(parked, "cpu", type("Full", (), {"available_memory": int}))
    model = turns(any_babbler, cache=False)
    jobs = add_versions(model, "Hi", tokens=130)
    check(model, jobs, "Hi")
    assert model.model.context.cells > 512
    assert model.decoded(*jobs) == length(model, "Hi") + 4 * 129


def test_flash_attention_comes_and_goes_at_no_cost_to_them(turns, check, babbler, monkeypatch):
    monkeypatch.setattr(flash_prefill, "LEAST_BYTES", 0)
    model, switches = turns(babbler, cache=False), []
    context, switch = model.model.context, model.model.context.set_flash_prefill
    monkeypatch.setattr(context, "set_flash_prefill", lambda it: switches.append(it) or switch(it))
    jobs = add_versions(model, PROMPT * 2, is_client=True)
    model.step(15)
    model.add("z" * 700, sampling=greedy(2))
    check(model, jobs, PROMPT * 2)
    assert list(map(bool, switches)) == [True, False] * 2
    assert model.decoded(*jobs) == length(model, PROMPT * 2) + 4 * 29


@pytest.mark.parametrize("context", [None, 1024])
def test_a_wide_sliding_window_takes_room_for_each(
    turns, check, babblers, tmp_path, monkeypatch, context
):
    monkeypatch.setattr("fireside.engine.allocator.FIRST_CELLS", 256)
    changes = {"gemma3.attention.sliding_window": 300}
    path = rewrite_model(babblers["sliding"], tmp_path / "wide.gguf", changes)
    model = turns(path, context=context, cache=False)
    jobs = add_versions(model)
    check(model, jobs)
    assert max(map(len, model.batches)) == (3 if context else 4)
    assert model.decoded(*jobs) < length(model) + 4 * 50


def test_one_that_comes_late_or_must_wait_reads_no_prompt(turns, check, any_babbler):
    model = turns(any_babbler, parallel=2, context=640, cache=False)
    jobs = add_versions(model, tokens=60, versions=[0], group="late")
    model.step(50)
    jobs += add_versions(model, tokens=60, versions=[1, 2, 3], group="late")
    check(model, jobs)
    assert max(map(len, model.batches)) == 2
    assert max(map(model.decoded, jobs[1:])) < 60 + 16 + 24  # A checkpoint, and a draft.


def test_one_at_a_time_they_take_turns(turns, check, babblers):
    model = turns(babblers["hybrid"], parallel=1, cache=False)
    jobs = add_versions(model)
    check(model, jobs)
    assert max(map(len, model.batches)) == 1
    assert model.decoded(*jobs) < length(model) + 4 * (30 + 16)


def test_stop_of_the_first_leaves_the_prompt_to_the_next(turns, check, any_babbler):
    model = turns(any_babbler, cache=False)
    first, *others = add_versions(model)
    model.step(2)
    first.cancel.set()
    check(model, others)
    assert model.reply(first).finish == "cancelled"
    assert model.decoded(first, *others) == length(model) + 3 * 29


@pytest.mark.parametrize("kind", tiny_models.KINDS)
def test_they_outgrow_the_context_as_each_would_alone(turns, babblers, kind):
    options = {"overflow": Overflow(mode="shift"), "logprobs": 0}
    model = turns(babblers[kind], context=384, speculate="off")
    jobs = add_versions(model, PROMPT[:250], tokens=140, versions=range(3), **options)
    model.finish()
    assert list(map(model.has_waited, jobs)) == [False, True, True]
    for version, job in enumerate(jobs):
        alone = {"sampling": seeded(140, 1 + version), "reuses_cache": False}
        assert_same(model.logprobs(job), model.write(PROMPT[:250], **alone, **options)[1])


def test_a_prompt_that_was_shifted_is_shared_and_never_shifted_again(turns, babbler):
    def begin():
        model = turns(babbler, context=512, cache=False, speculate="off")
        model.write(messages[:-2], sampling=greedy(1))
        return model

    messages = chat(*(f"{letter * 3} {PROMPT[:70]}" for letter in "abcdefg"))
    model, alone = begin(), begin()
    jobs = add_versions(model, messages, tokens=12, versions=[0], group="late")
    model.step(6)
    assert model.logprobs(jobs[0])
    jobs += add_versions(model, messages, tokens=12, versions=[1, 2], group="late")
    model.finish()
    assert model.reply(jobs[0]).dropped_messages
    assert list(map(model.decoded, jobs[1:])) == [12, 12]
    for version, job in enumerate(jobs):
        _, expected = alone.write(messages, sampling=seeded(12, 1 + version), logprobs=0)
        assert_same(model.logprobs(job), expected)
    later = [*messages, *chat("x", model.reply(jobs[1]).text, PROMPT[:250])[1:]]
    job = model.add(later, sampling=greedy(1))
    model.finish()
    assert model.reply(job).dropped_messages > model.reply(jobs[0]).dropped_messages
    assert model.decoded(job) < 280  # Once the others are gone, it can shift again.


@pytest.mark.parametrize("has_rested", [False, True])
def test_the_chat_goes_on_from_the_one_that_is_picked(turns, check, any_babbler, has_rested):
    model = turns(any_babbler)
    jobs = add_versions(model, chat="a")
    model.finish()
    if has_rested:
        model.model.slots.compact()
    later = [*chat(PROMPT, model.reply(jobs[1]).text), Message("user", "more")]
    job = model.add(later, sampling=greedy(8), logprobs=0, chat="a")
    check(model, [job], later)
    assert model.reply(job).reused_tokens >= length(model) + (-16 if has_rested else 29)
    [slot] = model.model.slots.idle
    assert (model.model.context.used_cells, slot.sequence.is_shared) == (len(slot.tokens), False)


def test_their_prompt_goes_to_the_prompt_cache_once(turns, any_babbler):
    model = turns(any_babbler)
    add_versions(model, chat="a")
    model.finish()
    model.model.slots.save()
    model.write("something else", sampling=greedy(1), chat="b")
    cache = model.model.slots._cache
    cache.wait()
    assert len(cache.prefixes()) == 1
    assert model.write(PROMPT, sampling=greedy(1), chat="a")[0].reused_tokens > len(PROMPT)


def test_groups_and_other_turns_share_nothing_else(turns, check, any_babbler):
    crowd = turns(any_babbler, cache=False)
    window = add_versions(crowd, versions=range(2), chat="a")
    clients = add_versions(crowd, versions=range(2), is_client=True)
    other = crowd.add(PROMPT, sampling=seeded(30), logprobs=0, chat="b")
    check(crowd, [*window, *clients, other])
    assert [crowd.reply(job).reused_tokens for job in (window[0], clients[0], other)] == [0, 0, 0]
    assert crowd.reply(clients[1]).reused_tokens > len(PROMPT)
