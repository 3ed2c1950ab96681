"""Whatever users and clients do with pictures, each slot's logits are the helper's."""

import random
from collections import Counter
from dataclasses import dataclass, replace

import llama_cpp
import pytest

from fireside import Cancel, Engine, Overflow, Reply, Sampling
from fireside.engine import flash_prefill
from fireside.engine.job import Ended, Job, Priority
from fireside.engine.loaded_model import LoadedModel
from fireside.engine.scheduler import Scheduler
from fireside.models.inspect import inspect_model
from fireside.values.events import ignore_progress
from fireside.values.messages import with_reply
from fireside.values.parts import Text
from fireside.values.work import ReadAhead
from fireside.vision import encoding
from tests.seeing import asking, assert_alike, blotches, held_prompt, prompt_of, showing

SIZES = [(96, 64), (96, 64), (40, 90), (16, 16), (96, 96), (90, 24)]
IMAGES = [blotches(seed, size) for seed, size in enumerate(SIZES)]
ACTIONS = {"send": 10, "edit": 5, "regenerate": 3, "type": 4, "stop": 4, "rest": 1, "restart": 1}


@dataclass
class Conversation:
    name: str
    """A server client's has none."""
    messages: tuple = ()
    job: Job | None = None


class Crowd:
    """Chats of the window's and clients that show pictures to one model, in a seeded order."""

    def __init__(self, path, reference, engine, names, seed):
        self.path, self.reference, self.engine = path, reference, engine
        self.random, self.seen = random.Random(seed), Counter()
        self.chats, self.ahead = [Conversation(name) for name in names], None
        self.load()

    def load(self):
        self.model = LoadedModel(inspect_model(self.path), self.engine, Cancel(), ignore_progress)

    def text(self):
        word = "".join(self.random.choices("abc d", k=self.random.randint(1, 4)))
        return f"x{word * self.random.randint(0, 15)}"

    def message(self):
        parts = self.random.choices(IMAGES, k=self.random.choice([0, 1, 1, 2]))
        if parts and self.random.random() < 0.3:
            parts.insert(self.random.randrange(len(parts)), Text(self.text()))
        return showing(*parts, text=self.text())

    def request(self, chat, messages, sampling=None):
        overflow = Overflow(mode="recalculate")
        return asking(
            *messages, system="be brief", sampling=sampling, overflow=overflow, chat=chat.name
        )

    def reply(self, chat):
        def compare(ids, logits, reply):
            if len(reply) in (0, length - 1):
                slot = chat.job.slot
                assert len(slot.tokens) == len(slot.sequence)
                prompt = [*prompt_of(view), *map(int, reply)]
                if len(view.tokens) + len(reply) > view.context:
                    prompt = held_prompt(self.model, slot, IMAGES)
                assert_alike(logits, self.reference.logits(prompt)[ids])
                self.seen["compared"] += 1
                self.seen["together"] += sum(bool(it.slot) for it in self.model.scheduler.jobs) > 1
            return logits

        self.stop_reading_ahead()
        length, cancel = self.random.randint(1, 40), Cancel()
        sampling = Sampling(seed=length, max_tokens=length, samplers=[compare])
        request = self.request(chat, chat.messages, sampling)
        view = self.model.view(request)
        self.seen["dropped"] += bool(view.dropped)
        turn = self.model.turn(request, cancel, is_client=not chat.name)
        turn.prepare()
        chat.job = Job(turn.run(), Priority.WINDOW if chat.name else Priority.CLIENT, cancel)
        self.model.scheduler.add(chat.job)

    def step(self):
        for job, output in self.model.scheduler.step(Cancel()):
            chat = next((each for each in self.chats if each.job is job), None)
            if isinstance(output, Ended):
                if output.error:
                    raise output.error
                if chat:
                    chat.job = None
            elif isinstance(output, Reply):
                chat.messages = with_reply(chat.messages, output.text or "none", "")
        assert self.model.context.used_cells <= self.model.context.cells

    def finish(self):
        while self.model.scheduler.jobs:
            self.step()

    def stop_reading_ahead(self):
        if self.ahead:
            self.model.scheduler.remove(self.ahead)

    def type(self, chat, messages):
        self.stop_reading_ahead()
        ahead, cancel = (
            ReadAhead(self.request(chat, messages), self.random.random() < 0.5),
            Cancel(),
        )
        self.ahead = Job(self.model.read_ahead(ahead, cancel).run(), Priority.READ_AHEAD, cancel)
        self.model.scheduler.add(self.ahead)

    def edited(self, messages):
        """Change a question's text, or put text before its pictures, and keep what follows."""
        at = 2 * self.random.randrange(len(messages) // 2)
        old, end = messages[at], self.random.choice([at + 1, len(messages) - 1])
        before = replace(old, parts=(Text(self.text()), *old.images))
        new = self.random.choice([replace(old, content=self.text()), before])
        return (*messages[:at], new, *messages[at + 1 : end])

    def act(self):
        chat = self.random.choice(self.chats)
        answered = chat.messages[: len(chat.messages) // 2 * 2]
        [action] = self.random.choices(list(ACTIONS), ACTIONS.values())
        if action in ("rest", "restart"):
            self.finish()
            self.model.slots.compact() if action == "rest" else (self.model.close(), self.load())
        elif chat.job:
            if action == "stop":
                chat.job.cancel.set()
        else:
            chat.messages = (*answered, self.message())
            if action == "type" and chat.name:
                self.type(chat, chat.messages)
                self.run_a_while()
                chat.messages = (*answered, replace(chat.messages[-1], content=self.text()))
            elif answered and action in ("edit", "regenerate"):
                chat.messages = self.edited(answered) if action == "edit" else answered[:-1]
            self.reply(chat)
        self.run_a_while()

    def run_a_while(self):
        for _ in range(self.random.randint(0, 25)):
            self.step()

    def decode(self, real, context, batch):
        """Now and then, press Stop just as llama.cpp begins on the rows of a tile."""
        watched = self.model.context._watched
        is_ours = context == self.model.context.pointer
        stoppable = [job.cancel for job in self.model.scheduler.jobs]
        if is_ours and batch.embd and watched in stoppable and self.random.random() < 0.15:
            watched.set()
            self.seen["aborted"] += 1
        return real(context, batch)


@pytest.fixture(params=["tiles", "mrope", "hybrid_mrope", "non_causal"])
def crowd_for(request, seeing_babblers, reference_for, monkeypatch):
    path = seeing_babblers[request.param]

    def run(names, seed, acts, **engine):
        def counting(scheduler, job, error=None):
            crowd.seen["preempted"] += error is not None
            return resume(scheduler, job, error)

        engine = Engine(threads=1, speculate="off", **engine)
        crowd = Crowd(path, reference_for(path), engine, names, seed)
        resume, decode = Scheduler._resume, llama_cpp.llama_decode
        monkeypatch.setattr(Scheduler, "_resume", counting)
        monkeypatch.setattr(llama_cpp, "llama_decode", lambda *it: crowd.decode(decode, *it))
        try:
            for _ in range(acts):
                crowd.act()
            crowd.finish()
        finally:
            crowd.model.close()
        return crowd.seen

    monkeypatch.setattr(encoding, "_SLICE_SECONDS", 60)  # So that the steps depend on no clock.
    monkeypatch.setattr("fireside.engine.allocator.FIRST_CELLS", 256)  # So that it often grows.
    monkeypatch.setattr(flash_prefill, "LEAST_TOKENS", 200)
    monkeypatch.setattr(flash_prefill, "LEAST_BYTES", 0)
    return run


@pytest.mark.parametrize(("seed", "context"), [(1, 640), (2, None)])
def test_one_users_history(crowd_for, encoded, seed, context):
    seen = crowd_for("ab", seed, 25, context=context, parallel=1, batch_size=32)
    assert seen["compared"] > 5
    assert seen["aborted"]
    assert seen["dropped"] or context is None
    assert len(encoded) == len(set(encoded))


@pytest.mark.parametrize(("seed", "context", "cache"), [(3, 640, True), (4, None, False)])
def test_several_at_once(crowd_for, seed, context, cache):
    seen = crowd_for(["a", "b", "", ""], seed, 30, context=context, cache=cache, parallel=3)
    assert seen["together"]
    assert seen["preempted"] or context is None
