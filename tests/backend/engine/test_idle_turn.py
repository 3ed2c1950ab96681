"""An idle turn leaves every kind of KV cache alone, and gives way to all other work."""

from contextlib import closing

import pytest

from fireside import Cancel, Engine, FiresideError, Reply
from fireside.native.context import LlamaContext
from fireside.values.errors import CancelledError
from fireside.values.work import Load, ReadAhead
from tests.backend.engine.test_worker import Driver, request
from tests.helpers import until


def test_the_chat_keeps_its_tokens_its_state_and_its_context(any_babbler, load_inner):
    model = load_inner(any_babbler)
    list(model.run(request("A long chat. " * 20, 8, chat="a"), Cancel()))
    [slot] = model.slots.idle

    def held():
        return list(slot.tokens), bytes(slot.sequence.state()), model.context.pointer

    before = held()
    idle = model.run_idle(request("Title", 8), Cancel())
    assert (held(), model.slots.idle) == (before, [slot])
    *_, usual = model.run(request("Title", 8), Cancel())
    assert (idle.text, idle.generated_tokens) == (usual.text, 8)


def test_it_is_refused_when_memory_is_short(babbler, load_inner, free_ram):
    model = load_inner(babbler)
    free_ram(1 << 20)
    with pytest.raises(FiresideError, match="no memory to spare"):
        model.run_idle(request("Title", 8), Cancel())


@pytest.mark.parametrize("work", ["reply", "client", "read ahead", "load"])
def test_any_work_cancels_it_in_mid_batch(babbler, cleanup, monkeypatch, work):
    def stall(context, batch, abort):
        if abort is ticket.cancel:
            stalled.append(context)
            until(abort.is_set)
        return decode(context, batch, abort)

    driver = cleanup.enter_context(closing(Driver(babbler, {})))
    worker, decode, stalled = driver.worker, LlamaContext.decode, []
    busy = worker.submit(request())
    driver.see_it_write(busy)
    ticket = worker.submit_when_idle(request("Title", 8))
    monkeypatch.setattr(LlamaContext, "decode", stall)
    driver.see_it_write(busy)
    assert not stalled
    busy.cancel.set()
    until(lambda: stalled)
    {
        "reply": lambda: worker.submit(request(tokens=1)),
        "client": lambda: driver.admit(request(tokens=1)),
        "read ahead": lambda: worker.read_ahead(ReadAhead(request(), True)),
        "load": lambda: worker.submit(Load(babbler, Engine(threads=1))),
    }[work]()
    [done] = driver.finish(ticket)
    assert isinstance(done.error, CancelledError)
    until(lambda: not worker.activity)
    assert isinstance(driver.finish(worker.submit_when_idle(request("Title", 8)))[0], Reply)
