"""The engine's thread: nothing slow or broken on one request holds up the others."""

import threading
from collections import defaultdict
from contextlib import closing

import pytest

from fireside import Engine, Format, Piece, Reply
from fireside.engine import turn
from fireside.engine.loaded_model import LoadedModel
from fireside.engine.worker import Worker
from fireside.native.context import LlamaContext
from fireside.native.sequence import Sequence
from fireside.prompt import sandbox
from fireside.values.logprobs import Logprob
from fireside.values.request import TurnRequest
from fireside.values.work import ClientTurn, Count, Done, Load, Score, ShowPrompt
from tests.helpers import chat, greedy, until

FOR_EVER = 10**9


def request(text="Hi", tokens=FOR_EVER, **fields):
    return TurnRequest(messages=tuple(chat(text)), sampling=greedy(tokens), **fields)


class Driver:
    def __init__(self, model, engine):
        self.model, self.answers = model, defaultdict(list)
        self.worker = Worker(lambda ticket, answer: self.answers[ticket].append(answer))
        self.finish(self.worker.submit(Load(model, Engine(threads=1, **engine))))

    def close(self):
        self.worker.close()

    def admit(self, asked):
        client = ClientTurn(
            self.model, None, lambda _: asked, lambda it: self.answers[client].append(it)
        )
        assert self.worker.admit(client)
        return client

    def finish(self, who):
        until(lambda: self.answers[who] and isinstance(self.answers[who][-1], Done))
        return self.answers[who]

    def see_it_write(self, who):
        seen = len(self.answers[who])
        until(lambda: sum(isinstance(each, Piece) for each in self.answers[who][seen:]) > 20)


@pytest.fixture
def drive(babbler, cleanup):
    return lambda **engine: cleanup.enter_context(closing(Driver(babbler, engine)))


@pytest.fixture
def hold(monkeypatch):
    """Make a function wait until the returned event is set. Its `is_reached` says that it does."""

    def holding(owner, name):
        def held(*arguments):
            release.is_reached.set()
            assert release.wait(90)
            return original(*arguments)

        original, release = getattr(owner, name), threading.Event()
        release.is_reached = threading.Event()
        monkeypatch.setattr(owner, name, held)
        return release

    return holding


@pytest.mark.parametrize("asked", [ShowPrompt(request()), request(tokens=1), request(tokens=600)])
def test_the_engines_thread_renders_nothing_even_when_a_reply_overflows(drive, monkeypatch, asked):
    def rendering(*arguments):
        threads.add(threading.current_thread().name)
        return render(*arguments)

    def after_the_prompt_thread(*arguments):
        """A real model takes far longer over a batch than that thread over its work."""
        driver.worker._runner._window_thread.submit(int).result()
        return decode(*arguments)

    driver, threads, render, decode = drive(context=256), set(), sandbox.render, LlamaContext.decode
    monkeypatch.setattr(sandbox, "render", rendering)
    monkeypatch.setattr(LlamaContext, "decode", after_the_prompt_thread)
    assert driver.finish(driver.worker.submit(asked))[-1] == Done()
    assert threads == {"fireside-prompts_0"}


def test_validating_a_clients_document_does_not_hold_up_the_window(drive, hold):
    driver, release = drive(), hold(turn, "violation")
    client = driver.admit(request(constraint=Format.json_schema({"type": "boolean"})))
    assert release.is_reached.wait(60)
    driver.see_it_write(driver.worker.submit(request()))
    release.set()
    *_, reply, done = driver.finish(client)
    assert (reply.valid, reply.problem, done) == (True, "", Done())


def test_clients_go_on_while_a_turn_of_the_windows_is_slow_to_prepare(drive, hold):
    driver, release = drive(), hold(LoadedModel, "count")
    client = driver.admit(request())
    driver.worker.submit(Count("slow"))
    ticket = driver.worker.submit(request(tokens=1))
    until(driver.worker._runner.is_replying_to_window)
    driver.see_it_write(client)
    release.set()
    assert driver.finish(ticket)[-1] == Done()


def test_a_load_that_is_cancelled_while_it_waits_ends_and_blocks_nothing(drive, babbler):
    driver = drive()
    client, running = driver.admit(request(tokens=10**6)), driver.worker.submit(request(chat="a"))
    driver.see_it_write(client)
    load = driver.worker.submit(Load(babbler))
    driver.see_it_write(running)
    load.cancel.set()
    assert driver.finish(driver.worker.submit(request(tokens=1, chat="b")))[-1] == Done()
    assert not client.cancel.is_set()


def test_no_memory_to_save_an_evicted_slot_costs_only_its_state(drive, monkeypatch):
    def fail(_sequence):
        raise MemoryError

    driver = drive(context=512)
    driver.finish(driver.admit(request("a" * 300, 1)))
    monkeypatch.setattr(Sequence, "state", fail)
    *_, reply, done = driver.finish(driver.worker.submit(request("b" * 300, 5)))
    assert isinstance(reply, Reply)
    assert (reply.generated_tokens, done) == (5, Done())


def test_closing_answers_the_clients_that_still_wait(babbler):
    with closing(Driver(babbler, {"parallel": 1})) as driver:
        clients = [driver.admit(request()) for _ in range(3)]
        driver.see_it_write(clients[0])
    assert all(isinstance(driver.answers[each][-1], Done) for each in clients)
    assert "closing" in str(driver.answers[clients[-1]][-1].error)


def test_a_reply_is_scored_while_another_is_written(drive):
    driver = drive()
    driver.see_it_write(driver.worker.submit(request()))
    asked = TurnRequest(messages=tuple(chat("Hi", "hello")))
    *events, done = driver.finish(driver.worker.submit(Score(asked)))
    assert ([it.token for it in events if isinstance(it, Logprob)], done) == ([*"hello"], Done())
    [refusal] = driver.finish(driver.worker.submit(Score(request())))
    assert str(refusal.error) == "Only a reply can be scored."
