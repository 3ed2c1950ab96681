"""Running turns on a model without a worker, one step of its scheduler at a time."""

from collections import defaultdict

from fireside import Cancel, Piece, Progress
from fireside.engine.job import Job, Priority
from fireside.native.context import LlamaContext
from fireside.values.logprobs import Logprob
from fireside.values.request import TurnRequest
from tests.helpers import chat


class Turns:
    """Steps a model's scheduler by hand, and keeps what each job yields and each batch holds.

    A prompt is a user's text, or messages.
    """

    def __init__(self, model, monkeypatch):
        def recording(batch, abort):
            owners = {job.slot.sequence: job for job in model.scheduler.jobs if job.slot}
            self.batches.append({owners.get(each.sequence): len(each.tokens) for each in batch})
            return LlamaContext.decode(model.context, batch, abort)

        self.model, self.outputs, self.batches = model, defaultdict(list), []
        monkeypatch.setattr(model.context, "decode", recording)

    def add(self, prompt, *, is_client=False, **fields):
        cancel = Cancel()
        turn = self.model.turn(request(prompt, **fields), cancel, is_client=is_client)
        turn.prepare()
        return self._schedule(turn.run(), Priority.CLIENT if is_client else Priority.WINDOW, cancel)

    def add_scoring(self, messages, **fields):
        cancel = Cancel()
        scoring = self.model.scoring(request(messages, **fields), cancel)
        return self._schedule(scoring.run(), Priority.SCORING, cancel)

    def step(self, count=1, interrupt=None):
        for _ in range(count):
            for job, output in self.model.scheduler.step(interrupt or Cancel()):
                self.outputs[job].append(output)

    def finish(self):
        while self.model.scheduler.jobs:
            self.step()

    def write(self, prompt, **fields):
        """Finish a new turn, and return its reply and its log probabilities."""
        job = self.add(prompt, **fields)
        self.finish()
        return self.reply(job), self.logprobs(job)

    def score(self, messages, **fields):
        job = self.add_scoring(messages, **fields)
        self.finish()
        self._raise_error(job)
        return self.logprobs(job)

    def reply(self, job):
        self._raise_error(job)
        reply = self.outputs[job][-2]
        pieces = [it for it in self.outputs[job] if isinstance(it, Piece) and not it.is_reasoning]
        assert reply.text == "".join(each.text for each in pieces)
        return reply

    def logprobs(self, job):
        return [each for each in self.outputs[job] if isinstance(each, Logprob)]

    def has_waited(self, job):
        return Progress("queue", 0, 1) in self.outputs[job]

    def decoded(self, *jobs):
        """Return how many tokens the model has evaluated for these jobs."""
        return sum(batch.get(job, 0) for batch in self.batches for job in jobs)

    def _raise_error(self, job):
        if error := self.outputs[job][-1].error:
            raise error

    def _schedule(self, steps, priority, cancel):
        job = Job(steps, priority, cancel)
        self.model.scheduler.add(job)
        return job


def request(prompt, **fields):
    messages = chat(prompt) if isinstance(prompt, str) else prompt
    return TurnRequest(messages=tuple(messages), **fields)
