"""However several chats are interleaved, each slot's logits equal a fresh evaluation."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from fireside import Cancel, Engine, Message, Overflow, Piece, Reply, Sampling
from fireside.engine.job import Ended, Job, Priority
from fireside.engine.loaded_model import LoadedModel
from fireside.engine.scheduler import Scheduler
from fireside.models.inspect import inspect_model
from fireside.values.events import ignore_progress
from fireside.values.logprobs import Logprob
from fireside.values.messages import with_reply
from fireside.values.request import TurnRequest
from fireside.values.work import ReadAhead
from tests.helpers import fresh_logits, log_softmax


@dataclass
class Conversation:
    name: str
    """A server client's has none."""
    messages: tuple = ()
    jobs: dict = field(default_factory=dict)
    """The pieces of each version that is being written."""
    length: int = 0
    replies: list = field(default_factory=list)


class Crowd:
    """Three chats of the window's and three clients, on one model with three slots for each."""

    def __init__(self, path, fresh, engine, seed):
        self.path, self.fresh, self.engine = path, fresh, engine
        self.random, self.seen = random.Random(seed), Counter()
        self.chats = [Conversation(name) for name in ("a", "b", "c", "", "", "")]
        self.ahead, self.scored = None, {}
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
        self.stop_reading_ahead()
        chat.length, versions = self.random.randint(1, 120), self.random.choice([1, 1, 1, 2, 3])
        group = str(self.random.random()) if versions > 1 else ""
        for version in range(versions):
            self.write(chat, group, version)
            for _ in range(self.random.choice([0, 0, 3]) * (chat.length > 3)):
                self.step()

    def write(self, chat, group, version):
        def compare(ids, logits, reply):
            if len(reply) % 7 == 0:
                slot = job.slot
                self.seen["shared"] += slot.sequence.is_shared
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

        sampling = Sampling(seed=chat.length, max_tokens=chat.length, samplers=[compare])
        request = replace(self.request(chat, chat.messages, sampling), group=group, version=version)
        view, cancel = self.model.view(request), Cancel()
        turn = self.model.turn(request, cancel, is_client=not chat.name)
        turn.prepare()
        job = Job(turn.run(), Priority.WINDOW if chat.name else Priority.CLIENT, cancel)
        chat.jobs[job] = []
        self.model.scheduler.add(job)

    def score(self, chat, messages):
        cancel = Cancel()
        scoring = self.model.scoring(self.request(chat, messages), cancel)
        job = Job(scoring.run(), Priority.SCORING, cancel)
        self.scored[job] = list(self.model.view(self.request(chat, messages[:-1])).tokens)
        self.model.scheduler.add(job)

    def check_score(self, job, logprob):
        tokens, context = self.scored[job], self.model.context
        [token] = context.weights.vocabulary.tokenize(logprob.token)
        if len(tokens) % 16 == 0 and len(tokens) <= context.size:
            expected = log_softmax(fresh_logits(self.fresh, tokens))[token]
            assert logprob.logprob == pytest.approx(expected, abs=0.03)
            self.seen["scored"] += 1
        tokens.append(token)

    def step(self):
        interrupt = Cancel()
        if self.random.random() < 0.1:
            interrupt.set()
        for job, output in self.model.scheduler.step(interrupt):
            chat = next((each for each in self.chats if job in each.jobs), None)
            if isinstance(output, Ended):
                if output.error:
                    raise output.error
            elif isinstance(output, Logprob):
                self.check_score(job, output)
            elif isinstance(output, Piece):
                chat.jobs[job].append(output.text)
            elif isinstance(output, Reply):
                assert output.text == "".join(chat.jobs.pop(job))
                assert job.cancel.is_set() or output.generated_tokens == chat.length
                chat.replies.append(output.text)
        assert self.model.context.used_cells <= self.model.context.cells

    def finish(self):
        while self.model.scheduler.jobs:
            self.step()

    def stop_reading_ahead(self):
        if self.ahead:
            self.model.scheduler.remove(self.ahead)

    def act(self):
        chat = self.random.choice(self.chats)
        if chat.replies and not chat.jobs:
            picked = self.random.choice(chat.replies)
            chat.messages, chat.replies = with_reply(chat.messages, picked, ""), []
        answered = chat.messages[: len(chat.messages) // 2 * 2]
        [action] = self.random.choices(
            ["send", "edit", "regenerate", "type", "stop", "score", "rest", "restart"],
            [12, 4, 3, 3, 4, 5, 1, 1],
        )
        if action in ("rest", "restart"):
            self.finish()
            self.model.slots.compact() if action == "rest" else (self.model.close(), self.load())
        elif action == "score" and answered:
            self.score(chat, answered[: 2 * self.random.randint(1, len(answered) // 2)])
        elif chat.jobs:
            if action == "stop":
                self.random.choice(list(chat.jobs)).cancel.set()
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
        for _ in range(60):
            crowd.act()
        crowd.finish()
    finally:
        crowd.model.close()
    assert all(crowd.seen[each] for each in ("3 at once", "shared", "scored"))
    assert crowd.seen["preempted"] or context is None
