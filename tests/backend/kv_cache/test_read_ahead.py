import itertools
import queue
import random
import threading
from collections import deque
from contextlib import closing
from dataclasses import replace

import pytest

from fireside import Cancel, Engine, Overflow
from fireside.engine.job import Job, Priority
from fireside.engine.runner import ModelRunner
from fireside.engine.worker import Worker
from fireside.native import cpu
from fireside.native.context import LlamaContext
from fireside.values.request import TurnRequest
from fireside.values.work import Count, Done, Load, ReadAhead
from tests.helpers import chat, greedy

WORDS = ["the", "owl", "sat", "on", "a", "cold", "gate", "and", "sang", "all", "night"]


def request(*texts, **fields):
    return TurnRequest(messages=tuple(chat(*texts)), sampling=greedy(12), chat="one", **fields)


def ask(model, turn):
    return deque(model.run(turn, Cancel()), maxlen=1)[0]


def read_ahead(model, turn, is_whole=True, batches=99):
    cancel = Cancel()
    job = Job(
        model.read_ahead(ReadAhead(turn, is_whole), cancel).run(), Priority.READ_AHEAD, cancel
    )
    with closing(model.scheduler.run_alone(job)) as events:
        deque(itertools.islice(events, batches), maxlen=0)


def test_enter_after_a_pause_evaluates_nothing(load_inner, babbler):
    model, turn = load_inner(babbler), request("Hello there")
    read_ahead(model, turn)
    reply = ask(model, turn)
    assert reply.reused_tokens == reply.prompt_tokens


def test_enter_at_once_evaluates_only_the_last_word_and_the_markup(load_inner, any_babbler):
    model = load_inner(any_babbler)
    read_ahead(model, request("Hello"), is_whole=False)
    read_ahead(model, request("Hello the"))  # A pause in mid-word.
    read_ahead(model, request("Hello there"), is_whole=False)
    reply = ask(model, request("Hello there you"))
    assert reply.prompt_tokens - reply.reused_tokens == len(" you") + len("^\n^assistant\n")


@pytest.mark.parametrize("mode", ["shift", "recalculate"])
@pytest.mark.parametrize("seed", range(4))
def test_no_draft_changes_a_reply(load_inner, any_babbler, mode, seed):
    rng, texts = random.Random(seed), []
    plain, eager = (load_inner(any_babbler, context=256, cache=False) for _ in range(2))

    def turn(*more):
        return request(*texts, *more, system="be brief", overflow=Overflow(mode=mode))

    for _ in range(12):
        words = rng.choices(WORDS, k=rng.randint(1, 12))
        abandoned = [" ".join(rng.choices(WORDS, k=30))] * rng.randint(0, 1)
        for draft in [*abandoned, *(" ".join(words[:n]) for n in range(len(words) + 1))]:
            read_ahead(eager, turn(draft), rng.random() < 0.3, batches=rng.choice([2, 99]))
        if texts and rng.random() < 0.2:
            texts.pop()  # The draft is left unsent, and the last reply written again.
        else:
            texts.append(" ".join(words))
        replies = [ask(model, turn()) for model in (plain, eager)]
        assert replies[0].text == replies[1].text
        assert replies[1].reused_tokens >= min(replies[0].reused_tokens, 1)
        texts.append(replies[0].text)


def test_history_dropped_for_a_draft_comes_back_unread(load_inner, any_babbler):
    model, texts = load_inner(any_babbler, context=256, cache=False), ["a" * 60, "b" * 40, "c" * 50]
    texts.append(ask(model, request(*texts)).text)
    read_ahead(model, request(*texts, "d" * 80))
    assert not model.slots.idle[-1].prefix().timeline.kept.all()
    reply = ask(model, request(*texts, "e"))
    assert (reply.dropped_messages, reply.prompt_tokens - reply.reused_tokens < 30) == (0, True)


def test_no_history_is_dropped_for_a_draft_when_memory_is_short(load_inner, babbler, monkeypatch):
    model, texts = load_inner(babbler, context=256), ["a" * 60, "b" * 40, "c" * 50]
    texts.append(ask(model, request(*texts)).text)
    before = list(model.slots.idle[-1].tokens)
    monkeypatch.setattr(cpu, "available_memory", lambda: 0)
    read_ahead(model, request(*texts, "d" * 80))
    assert model.slots.idle[-1].tokens == before


@pytest.mark.parametrize("length", [50, 300], ids=["fits", "overflows"])
def test_a_draft_never_reaches_the_disk(load_inner, any_babbler, length):
    model, texts = load_inner(any_babbler, context=512), ["a" * 150, "b" * 50, "c" * 100]
    texts.append(ask(model, request(*texts)).text)
    asked_for = list(model.slots.idle[-1].tokens)
    read_ahead(model, request(*texts, "Z" * length))
    read_ahead(model, replace(request("Z" * 300), chat="other"))
    model.slots.idle[-1].save()
    model.slots.idle[-1].cache.wait()
    [saved] = model.slots.idle[-1].cache.prefixes().values()
    assert saved.timeline.history.tolist() == asked_for


def test_a_history_that_was_only_read_ahead_comes_back_too(load_inner, any_babbler):
    model, texts = load_inner(any_babbler, context=256), ["a" * 60, "b" * 40, "c" * 50, "d"]
    read_ahead(model, request(*texts, ""), is_whole=False)
    read_ahead(model, request(*texts, "e" * 80))
    reply = ask(model, request(*texts, "e"))
    assert (reply.dropped_messages, reply.prompt_tokens - reply.reused_tokens < 30) == (0, True)


def test_the_next_word_cannot_cut_into_restoring_a_state(load, load_inner, babbler):
    with load(babbler) as earlier:
        earlier.reply("a" * 400, sampling=greedy(1))
    model, cancel = load_inner(babbler), Cancel()
    ahead = model.read_ahead(ReadAhead(request("a" * 400, "b", "c"), is_whole=True), cancel)
    model.scheduler.add(job := Job(ahead.run(), Priority.READ_AHEAD, cancel))
    deque(model.scheduler.step(Cancel()), maxlen=0)
    model.scheduler.remove(job)
    assert len(model.slots.idle[-1].tokens) > 400


def test_trying_another_system_prompt_loses_no_state(load_inner, any_babbler):
    model, texts = load_inner(any_babbler), ["a" * 400]
    texts.append(ask(model, request(*texts)).text)
    read_ahead(model, request(*texts, "", system="Be a pirate"), is_whole=False)
    assert ask(model, request(*texts, "b")).reused_tokens > 400


@pytest.mark.parametrize("is_on_battery", [False, True])
def test_it_rests_on_battery(load_inner, babbler, monkeypatch, is_on_battery):
    monkeypatch.setattr(cpu, "is_on_battery", lambda: is_on_battery)
    calls = queue.SimpleQueue()
    with closing(ModelRunner(load_inner(babbler), calls.put)) as runner:
        runner.read_ahead(ReadAhead(request("Hello"), is_whole=True), Cancel())
        while not runner.is_idle():
            runner.step(Cancel()) if runner.can_step() else calls.get(timeout=60)()
        assert bool(runner.model.slots.idle[-1].tokens) != is_on_battery


@pytest.mark.parametrize(
    ("later", "is_aborted"),
    [(request("b"), True), (request("a" * 900 + " b"), False), (Count("b"), False)],
)
def test_it_gives_way_to_a_request(babbler, monkeypatch, later, is_aborted):
    def held_up(context, batch, abort):
        if not is_reading.is_set():
            is_reading.set()
            submitted.wait(60)
            log.append(abort.is_set())
        return decode(context, batch, abort)

    def hear(_ticket, answer):
        if is_reading.is_set():
            log.append(answer)
            if isinstance(answer, Done):
                answered.set()

    log, decode = [], LlamaContext.decode
    is_reading, submitted, answered = (threading.Event() for _ in range(3))
    monkeypatch.setattr(LlamaContext, "decode", held_up)
    with closing(Worker(hear)) as worker:
        worker.submit(Load(babbler, Engine(threads=1)))
        worker.read_ahead(ReadAhead(request("a" * 900), is_whole=True))
        assert is_reading.wait(60)
        worker.submit(later)
        submitted.set()
        assert answered.wait(60)
    assert (log[0], log[-1]) == (is_aborted, Done())
    assert getattr(log[-2], "reused_tokens", 0) <= 64
