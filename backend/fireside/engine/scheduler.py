"""Continuous batching: a model's turns share its KV cache and its calls to `llama_decode`."""

import bisect
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from fireside.engine.allocator import Allocator
from fireside.engine.batching import next_batch, next_jobs
from fireside.engine.job import Ended, Job, Priority, Request, SlotRequest
from fireside.kv_cache.decode_request import DecodeRequest, EncodeRequest, SlotLostError
from fireside.kv_cache.held_tokens import decode_together
from fireside.kv_cache.pool import SlotPool, shareable
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.native.batch import SequenceTokens
from fireside.native.context import ContextLostError
from fireside.native.sequence import shared_cells
from fireside.values.cancel import Cancel, link
from fireside.values.errors import for_user
from fireside.values.events import Event, Notice, Progress

Output = tuple[Job, Event | Ended]
_ROOM_TO_REPLY = 1 / 16
"""The share of the context that must be free beside a prompt, for it to join other turns."""


class Scheduler:
    """Gives jobs their slots, and decodes what they ask for in shared batches.

    Jobs are served by priority, and then in the order they came.

    When the KV cache is full, the last job in that order is preempted: it waits, and then syncs a
    slot anew. The first job always fits, so every job ends in time.
    """

    def __init__(self, allocator: Allocator, slots: SlotPool, parallel: int) -> None:
        """`parallel` is the most jobs of one priority that run at once."""
        self.jobs: list[Job] = []
        self.parallel = parallel
        self._allocator, self._context, self._slots = allocator, allocator.context, slots
        self._was_picture = False

    def is_alone(self) -> bool:
        """Whether no second job has a slot."""
        return len(self.jobs) < 2 or len(self._running()) < 2

    def add(self, job: Job) -> None:
        bisect.insort(self.jobs, job, key=lambda each: each.priority)

    def remove(self, job: Job) -> None:
        """End a job where it stands, with no more output."""
        if job in self.jobs:
            self.jobs.remove(job)
            job.steps.close()
            self._release_slot(job)

    def step(self, interrupt: Cancel) -> Iterator[Output]:
        """Decode one batch, or encode for a moment, and yield what the jobs make of it.

        Setting `interrupt` aborts a batch that is led by server clients. It is done again later.
        """
        for job in self.jobs.copy():
            is_paused = isinstance(job.request, DecodeRequest) and not job.request.tokens
            if is_paused or job.cancel.is_set():
                yield from self._resume(job)
        affected, failure = self.jobs, None
        try:
            yield from self._make_room()
            yield from self._admit_in_order()
            yield from self._notices()
            due = next_jobs(self.jobs, was_picture=self._was_picture)
            self._was_picture = bool(due) and due[0].is_at_picture
            if due and isinstance(request := due[0].request, EncodeRequest):
                affected = due
                request.advance()
            elif affected := list(batch := self._next_batch(due)):
                decode_together(list(batch.values()), _abort_flag(affected, interrupt))
        except Exception as error:  # It ends the turns with their text kept, not the engine.
            self._slots.record()  # A context that could not be made anew has lost every sequence.
            failure = for_user(error)
        for job in affected.copy():
            yield from self._resume(job, failure)
        if not self.jobs:  # So that the next turn need not wait for the switch.
            with suppress(ContextLostError):
                self._choose_attention([])

    def run_alone(self, job: Job) -> Generator[Event, None, None]:
        """Yield the events of the only job, and raise its error."""
        self.add(job)
        try:
            while self.jobs:
                for _, output in self.step(Cancel()):
                    if not isinstance(output, Ended):
                        yield output
                    elif output.error:
                        raise output.error
        finally:
            self.remove(job)

    def _resume(self, job: Job, error: Exception | None = None) -> Iterator[Output]:
        """Run a job up to its next request, after raising any `error` in it."""
        try:
            step = job.steps.throw(error) if error else next(job.steps)
            while not isinstance(step, Request):
                yield job, step
                step = next(job.steps)
        except StopIteration:
            ended = Ended()
        except Exception as failure:
            ended = Ended(failure)
        else:
            job.request = step
            if isinstance(step, SlotRequest):
                self._release_slot(job)
            return
        self.remove(job)
        yield job, ended

    def _admit_in_order(self) -> Iterator[Output]:
        """No job overtakes one that waits, or a long prompt could wait for ever."""
        is_open = True
        for job in self.jobs.copy():
            if isinstance(request := job.request, SlotRequest):
                if is_open and self._waits_for_group(request.target.group):
                    continue
                is_open = is_open and (yield from self._admit(job, request))
                if not (is_open or request.has_waited):
                    request.has_waited = True
                    yield job, Progress("queue", 0, 1)

    def _waits_for_group(self, group: str) -> bool:
        """Whether another version is reading the prompt that this one will share."""
        others = [job for job in self._running() if job.group == group] if group else []
        return bool(others) and not any(job.is_writing for job in others)

    def _admit(self, job: Job, request: SlotRequest) -> Generator[Output, None, bool]:
        """Give a job a slot, at the cost of any jobs after it. Return false if it must wait."""
        place, size = self.jobs.index(job), self._context.size
        earlier = [each for each in self.jobs[:place] if each.slot]
        if sum(each.priority == job.priority for each in earlier) >= self.parallel:
            return False
        target = request.target
        shared = max((_cells_shared(each, target) for each in earlier), default=0)
        cells = _cells_of(earlier) + target.length - shared
        if earlier and cells + _ROOM_TO_REPLY * size > size:
            return False
        while not (slot := self._slots.acquire(target)):
            if self._running() == earlier:
                return False
            yield from self._resume(self._running()[-1], SlotLostError())
        job.slot = request.slot = slot
        job.group = target.group
        if request.has_waited:
            yield job, Progress("queue", 1, 1)
        if shared and cells > self._context.cells:  # Sharing copies a sliding window at once.
            yield from self._grow(cells)
        self._slots.share(slot, target)
        yield from self._make_room(sparing=job)  # For its prompt, which it may restore at once.
        yield from self._resume(job)
        yield from self._make_room()  # For the tokens that it has gone on to ask for.
        return True

    def _make_room(self, sparing: Job | None = None) -> Iterator[Output]:
        """Grow the context, evict idle slots, or preempt jobs, until what the rest ask for fits."""
        while (cells := _cells_of(self.jobs, self._slots.idle)) > self._context.cells:
            # An idle slot is not worth moving layers off the GPU for.
            if cells > self._allocator.plan.context and self._slots.evict():
                continue
            if cells <= self._context.size:
                yield from self._grow(cells)
            elif (last := self._running()[-1]) is sparing:
                return  # Its slot still holds an earlier turn's tokens, which its sync removes.
            else:
                yield from self._resume(last, SlotLostError())

    def _grow(self, cells: int) -> Iterator[Output]:
        # Moving layers takes seconds. Else growing is too quick to be worth a word.
        waiting = self._running() if cells > self._allocator.plan.context else []
        yield from ((job, Progress("resize", 0, 1)) for job in waiting)
        self._slots.grow(cells)
        yield from ((job, Progress("resize", 1, 1)) for job in waiting)

    def _next_batch(self, jobs: list[Job]) -> dict[Job, tuple[Slot, SequenceTokens]]:
        context = self._context
        limits = context.batch_size, context.most_outputs
        if batch := next_batch(jobs, *limits):
            self._choose_attention(list(batch))
        now = context.batch_size, context.most_outputs
        return batch if now == limits else next_batch(jobs, *now)

    def _choose_attention(self, jobs: list[Job]) -> None:
        if flash_prefill := self._allocator.flash_prefill:
            try:
                flash_prefill.prepare_for(jobs)
            except ContextLostError:
                self._slots.record()
                raise

    def _notices(self) -> Iterator[Output]:
        """Nobody listens to reading ahead, so what it caused is told to the next turn."""
        while self._allocator.notices and self.jobs and self.jobs[0].priority < Priority.READ_AHEAD:
            yield self.jobs[0], Notice(self._allocator.notices.pop(0))

    def _running(self) -> list[Job]:
        return [job for job in self.jobs if job.slot]

    def _release_slot(self, job: Job) -> None:
        slot, job.slot = job.slot, None
        if slot:
            self._slots.release(slot)


def _cells_of(jobs: list[Job], idle: Sequence[Slot] = ()) -> int:
    """Return the cells that jobs hold or are about to, with those of any idle slots."""
    if len(jobs) == 1 and not idle:  # As for nearly every token.
        return jobs[0].cells
    slots = [*(job.slot for job in jobs if job.slot), *idle]
    shared = shared_cells([slot.sequence for slot in slots])
    return sum(job.cells for job in jobs) + sum(slot.cells for slot in idle) - shared


def _cells_shared(job: Job, target: SyncTarget) -> int:
    """Return how many cells a target would not need, beside this job."""
    slot = job.slot
    return slot.sequence.cells_saved_by_sharing(shareable(slot, target)) if slot else 0


def _abort_flag(jobs: list[Job], interrupt: Cancel) -> Cancel:
    """Return the flag that aborts a batch. Any turn in it that is not cancelled asks again.

    Stop in the window is felt at once. A client that hangs up does not make the others wait.
    """
    is_for_clients = jobs[0].priority == Priority.CLIENT
    if len(jobs) == 1 and not is_for_clients:
        return jobs[0].cancel
    cancels = [job.cancel for job in jobs if job.priority < Priority.CLIENT or len(jobs) == 1]
    abort = Cancel()
    link([*cancels, interrupt] if is_for_clients else cancels, abort)
    return abort
