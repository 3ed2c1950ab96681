"""However several chats are interleaved, each slot's logits equal a fresh evaluation."""

import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest

from fireside import Cancel, Engine, Message, Overflow, Piece, Reply, Sampling
from fireside.engine.job import Ended, Job, Priority
from fireside.engine.loaded_model import LoadedModel
from fireside.engine.scheduler import Scheduler
from fireside.models.inspect import inspect_model
from fireside.values.events import ignore_progress
from fireside.values.messages import with_reply
from fireside.values.request import TurnRequest
from fireside.values.work import ReadAhead
from tests.helpers import fresh_logits


@dataclass
class Conversation:
    name: str
    """A server client's has none."""
    messages: tuple = ()
    job: Job | None = None
    length: int = 0
    pieces: list = field(default_factory=list)


class Crowd:
    """Three chats of the window's and three clients, on one model with three slots for each."""

    def __init__(self, path, fresh, engine, seed):
        self.path, self.fresh, self.engine = path, fresh, engine
        self.random, self.seen = random.Random(seed), Counter()
        self.chats = [Conversation(name) for name in ("a", "b", "c", "", "", "")]
        self.ahead = None
        self.load()

    def load(self):
        self.model = LoadedModel(inspect_model(self.path), self.engine, Cancel(), ignore_progress)

    def text(self):
        word = "".join(self.random.choices("abc d", k=self.random.randint(1, 4)))
        return f"x{word * self.random.randint(1, 45)}"

    def request(self, chat, messages, sampling=None):
        return TurnRequest(
            messages=messages,
            system="keep it short " * 3,
            sampling=sampling,
            overflow=Overflow(mode="recalculate"),
            chat=chat.name,
        )

    def reply(self, chat):
        def compare(ids, logits, reply):
            if len(reply) % 7 == 0:
                slot = chat.job.slot
                assert len(slot.tokens) == len(slot.sequence)
                tokens = [*view.tokens, *reply]
                if len(tokens) > view.context:  # What it drops for itself is tested elsewhere.
                    tokens = slot.tokens
                    assert tokens[-1] == reply[-1]
                expected = fresh_logits(self.fresh, tokens)[ids]
                is_likely = expected > -50
                np.testing.assert_allclose(logits[is_likely], expected[is_likely], atol=0.03)
                self.seen[f"{sum(bool(it.slot) for it in self.model.scheduler.jobs)} at once"] += 1
            return logits

        self.stop_reading_ahead()
        chat.length, cancel = self.random.randint(1, 120), Cancel()
        sampling = Sampling(seed=chat.length, max_tokens=chat.length, samplers=[compare])
        request = self.request(chat, chat.messages, sampling)
        view = self.model.view(request)
        turn = self.model.turn(request, cancel, is_client=not chat.name)
        turn.prepare()
        chat.job = Job(turn.run(), Priority.WINDOW if chat.name else Priority.CLIENT, cancel)
        self.model.scheduler.add(chat.job)

    def step(self):
        interrupt = Cancel()
        if self.random.random() < 0.1:
            interrupt.set()
        for job, output in self.model.scheduler.step(interrupt):
            chat = next((each for each in self.chats if each.job is job), None)
            if isinstance(output, Ended):
                if output.error:
                    raise output.error
                if chat:
                    chat.job = None
            elif isinstance(output, Piece):
                chat.pieces.append(output.text)
            elif isinstance(output, Reply):
                assert output.text == "".join(chat.pieces)
                assert job.cancel.is_set() or output.generated_tokens == chat.length
                chat.messages, chat.pieces = with_reply(chat.messages, output.text, ""), []
        assert self.model.context.used_cells <= self.model.context.cells

    def finish(self):
        while self.model.scheduler.jobs:
            self.step()

    def stop_reading_ahead(self):
        if self.ahead:
            self.model.scheduler.remove(self.ahead)

    def act(self):
        chat = self.random.choice(self.chats)
        answered = chat.messages[: len(chat.messages) // 2 * 2]
        [action] = self.random.choices(
            ["send", "edit", "regenerate", "type", "stop", "rest", "restart"],
            [12, 4, 3, 3, 4, 1, 1],
        )
        if action in ("rest", "restart"):
            self.finish()
            self.model.slots.compact() if action == "rest" else (self.model.close(), self.load())
        elif chat.job:
            if action == "stop":
                chat.job.cancel.set()
        elif action == "type" and chat.name:
            self.stop_reading_ahead()
            request, cancel = (
                self.request(chat, (*answered, Message("user", self.text()))),
                Cancel(),
            )
            turn = self.model.read_ahead(ReadAhead(request, self.random.random() < 0.5), cancel)
            self.ahead = Job(turn.run(), Priority.READ_AHEAD, cancel)
            self.model.scheduler.add(self.ahead)
        elif action == "regenerate" and answered:
            chat.messages = answered[:-1]
            self.reply(chat)
        else:
            keep = 2 * self.random.randint(0, len(answered) // 2) if action == "edit" else None
            chat.messages = (*answered[:keep], Message("user", self.text()))
            self.reply(chat)
        for _ in range(self.random.randint(0, 20)):
            self.step()


@pytest.mark.parametrize(
    ("seed", "context", "cache"), [(1, 768, True), (2, 768, False), (3, None, True)]
)
def test_every_slot_matches_a_fresh_evaluation(
    any_babbler, load_inner, monkeypatch, seed, context, cache
):
    def counting(scheduler, job, error=None):
        crowd.seen["preempted"] += error is not None
        return resume(scheduler, job, error)

    resume = Scheduler._resume
    monkeypatch.setattr(Scheduler, "_resume", counting)
    monkeypatch.setattr("fireside.engine.allocator.FIRST_CELLS", 256)  # So that it often grows.
    engine = Engine(threads=1, context=context, cache=cache, parallel=3, speculate="off")
    crowd = Crowd(any_babbler, load_inner(any_babbler, cache=False, context=4096), engine, seed)
    try:
        for _ in range(80):
            crowd.act()
        crowd.finish()
    finally:
        crowd.model.close()
    assert crowd.seen["3 at once"]
    assert crowd.seen["preempted"] or context is None
