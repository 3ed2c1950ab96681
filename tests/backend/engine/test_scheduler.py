"""Several turns on one model: what each gets, and in which order."""

from unittest import mock

import pytest

from fireside import Cancel, Format, Overflow, Piece, Reply, Sampling
from fireside.engine.job import Job, Priority
from fireside.native import cpu
from fireside.values.errors import ModelError
from fireside.values.request import TurnRequest
from fireside.values.work import ReadAhead
from tests.helpers import chat, greedy


def test_each_reply_keeps_its_own_sampler_seed_and_constraint(turns, load, any_babbler):
    numbers = Format.regex("([0-9]{3}, ){12}")
    wishes = [
        {"sampling": Sampling(seed=1, max_tokens=40, temperature=1.5)},
        {"sampling": Sampling(seed=2, max_tokens=40, temperature=1.5)},
        {"sampling": greedy(40, repeat_penalty=1.5)},
        {"sampling": Sampling(seed=3), "constraint": numbers},
        {"sampling": Sampling(seed=4), "constraint": numbers},
        {"sampling": Sampling(seed=5), "constraint": Format.gbnf('root ::= ("a" [b-k]){15}')},
        {"sampling": Sampling(seed=6), "constraint": Format.gbnf('root ::= ("z" [0-9]){15}')},
    ]
    together, alone = turns(any_babbler), load(any_babbler)
    jobs = [together.add("Hi", is_client=True, **each) for each in wishes]
    together.finish()
    texts = [together.reply(job).text for job in jobs]
    assert texts == [alone.reply("Hi", **each).text for each in wishes]
    assert len(set(texts)) == max(map(len, together.batches)) == len(wishes)


def test_stop_ends_one_reply_and_no_other(turns, load, any_babbler):
    both = turns(any_babbler)
    stopped, other = (both.add(text, sampling=greedy(40), chat=text) for text in "ab")
    both.step(10)
    stopped.cancel.set()
    written = sum(isinstance(each, Piece) for each in both.outputs[stopped])
    both.finish()
    assert both.reply(stopped).finish == "cancelled"
    assert both.reply(stopped).generated_tokens == written > 0
    assert both.reply(other).text == load(any_babbler).reply("b", sampling=greedy(40)).text


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("mode", ["recalculate", "stop"])
def test_a_full_kv_cache_makes_turns_wait_and_resume(turns, load, any_babbler, cache, mode):
    options = {"sampling": greedy(450), "overflow": Overflow(mode=mode)}
    crowd, texts = turns(any_babbler, context=640, cache=cache), ["a" * 200, "b" * 200, "c" * 200]
    jobs = [crowd.add(text, is_client=True, **options) for text in texts]
    crowd.finish()
    alone = load(any_babbler, context=640, cache=False)
    for job, text in zip(jobs, texts, strict=True):
        reply, expected = crowd.reply(job), alone.reply(text, **options)
        assert (reply.text, reply.finish) == (expected.text, expected.finish)
    assert list(map(crowd.has_waited, jobs)) == [False, True, True]
    assert max(map(len, crowd.batches)) == 2


def test_a_context_shift_in_one_slot_leaves_a_waiting_reply_whole(turns, load, babbler):
    crowd = turns(babbler, context=256, speculate="off")
    first, second = (
        crowd.add(text, sampling=greedy(n), chat=text) for text, n in [("a", 600), ("b", 150)]
    )
    crowd.finish()
    alone = load(babbler, context=256, speculate="off")
    assert crowd.reply(first).text == alone.reply("a", sampling=greedy(600)).text
    assert crowd.reply(second).text == alone.reply("b", sampling=greedy(150)).text


def test_the_windows_prompt_has_the_batch_to_itself_and_its_reply_is_never_held_up(turns, babbler):
    crowd = turns(babbler, parallel=2)
    writing = crowd.add("a", is_client=True, sampling=greedy(99))
    crowd.step(3)
    reading = crowd.add("b" * 900, is_client=True, sampling=greedy(99))
    crowd.step()
    assert crowd.batches[-1] == {writing: 1, reading: 63}
    window = crowd.add("c" * 70, sampling=greedy(99))
    crowd.step(3)
    assert [list(each) for each in crowd.batches[-3:-1]] == [[window], [window]]
    assert crowd.batches[-1] == {window: 1, writing: 1, reading: 8}


def test_reading_ahead_comes_last(turns, babbler):
    crowd, cancel = turns(babbler), Cancel()
    typed = ReadAhead(TurnRequest(messages=tuple(chat("t" * 200))), is_whole=True)
    ahead = Job(crowd.model.read_ahead(typed, cancel).run(), Priority.READ_AHEAD, cancel)
    crowd.model.scheduler.add(ahead)
    client = crowd.add("a", is_client=True, sampling=greedy(9))
    crowd.step(2)
    assert (list(crowd.batches[0]), crowd.batches[1]) == ([client], {client: 1, ahead: 24})


def test_an_interrupted_batch_of_clients_is_done_again(turns, load, any_babbler):
    crowd, interrupt = turns(any_babbler), Cancel()
    interrupt.set()
    job = crowd.add("a" * 300, is_client=True, sampling=greedy(20))
    crowd.step(2)
    held = len(job.slot.tokens)
    crowd.step(3, interrupt)
    assert len(job.slot.tokens) == held
    crowd.finish()
    assert crowd.reply(job).text == load(any_babbler).reply("a" * 300, sampling=greedy(20)).text


def test_a_failed_batch_ends_its_turns_with_their_text_kept(turns, babbler, monkeypatch):
    def fail(*_arguments):
        raise ModelError("The device is gone.")

    crowd = turns(babbler)
    jobs = [crowd.add(text, sampling=greedy(40), chat=text) for text in "ab"]
    crowd.step(5)
    monkeypatch.setattr(crowd.model.context, "decode", fail)
    crowd.finish()
    for *_, reply, ended in map(crowd.outputs.get, jobs):
        assert isinstance(reply, Reply)
        assert (reply.finish, len(reply.text), str(ended.error)) == (
            "error",
            5,
            "The device is gone.",
        )


def test_running_out_of_memory_between_batches_ends_the_turns_and_no_more(
    turns, babbler, monkeypatch
):
    crowd = turns(babbler, context=256)
    jobs = [crowd.add(text, sampling=greedy(200), chat=text) for text in "ab"]
    with monkeypatch.context() as patch:
        patch.setattr(crowd.model.slots, "evict", mock.Mock(side_effect=MemoryError))
        crowd.finish()
    for *_, reply, ended in map(crowd.outputs.get, jobs):
        assert (len(reply.text) > 50, str(ended.error)) == (True, "The computer ran out of memory.")
    again = crowd.add("c", sampling=greedy(200))
    crowd.finish()
    assert crowd.reply(again).generated_tokens == 200


def test_slots_are_added_on_demand_and_given_up_without_losing_a_state(turns, any_babbler):
    crowd, texts = turns(any_babbler), [letter * 300 for letter in "abc"]
    context, slots = crowd.model.context, crowd.model.slots
    alone = context.capacity
    assert (alone == 1) == context.needs_checkpoints
    for text in texts:
        crowd.add(text, sampling=greedy(30), chat=text[0])
    crowd.finish()
    assert len(slots.idle) == 3
    slots.compact()
    assert (len(slots.idle), context.capacity) == (1, alone)
    assert context.used_cells == len(slots.idle[0].tokens)
    for text in reversed(texts):
        job = crowd.add(text, sampling=greedy(1), chat=text[0])
        crowd.finish()
        assert crowd.reply(job).reused_tokens > 300


def test_a_state_is_restored_whatever_the_number_of_slots(load, any_babbler):
    with load(any_babbler, parallel=1) as model:
        model.reply("a" * 300, sampling=greedy(1))
    assert load(any_babbler, parallel=30).reply("a" * 300, sampling=greedy(1)).reused_tokens > 300


@pytest.mark.parametrize("lack", ["memory", "batch"])
def test_without_room_for_a_second_slot_the_window_takes_the_clients(
    turns, load, babblers, monkeypatch, lack
):
    model = babblers["hybrid"]
    expected = [load(model).reply(text, sampling=greedy(30)).text for text in "ab"]
    crowd = turns(model, batch_size=1 if lack == "batch" else 64)
    if lack == "memory":
        monkeypatch.setattr(cpu, "available_memory", lambda: 0)
    client = crowd.add("a", is_client=True, sampling=greedy(30))
    while not any(isinstance(each, Piece) for each in crowd.outputs[client]):
        crowd.step()
    window = crowd.add("b", sampling=greedy(30))
    crowd.finish()
    assert [crowd.reply(job).text for job in (client, window)] == expected
    assert (crowd.has_waited(client), crowd.has_waited(window)) == (True, False)
