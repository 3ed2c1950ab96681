"""Deciding whose tokens go into the next batch."""

from fireside.engine.job import Job, Priority, SlotRequest
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.kv_cache.slot import Slot
from fireside.native.batch import SequenceTokens

# A batch takes longer the more tokens it has. So beside a reply of higher priority, prefilling
# gets only a share of one. Beside clients, it is enough for a typed word and the markup after it.
_SHARE_BESIDE_WINDOW, _SHARE_BESIDE_CLIENTS = 1 / 8, 3 / 8


def next_jobs(jobs: list[Job], *, was_picture: bool) -> list[Job]:
    """Return who may have the next step: one job that is at a picture, or jobs with text.

    A picture waits for higher priorities, and takes turns with the text of its own.
    """
    waiting = [job for job in jobs if job.slot and not isinstance(job.request, SlotRequest)]
    texts = [job for job in waiting if not job.is_at_picture]
    if len(texts) == len(waiting):
        return texts
    picture = next(job for job in waiting if job.is_at_picture)
    if texts and texts[0].priority < picture.priority:
        return texts
    peers = [job for job in texts if job.priority == picture.priority]
    return peers if peers and was_picture else [picture]


def next_batch(
    jobs: list[Job], size: int, most_outputs: int
) -> dict[Job, tuple[Slot, SequenceTokens]]:
    """Fill a batch of up to `size` tokens from jobs in order of priority.

    Within one priority, each reply's next token goes before any prompt. While the highest
    priority has a prompt to prefill, the others get nothing, since someone waits for a first token.
    """
    waiting = [
        (job, job.slot, job.request)
        for job in jobs
        if job.slot and isinstance(job.request, DecodeRequest)
    ]
    waiting.sort(key=lambda each: (each[0].priority, each[2].is_prefill))
    batch: dict[Job, tuple[Slot, SequenceTokens]] = {}
    first = waiting[0][0].priority if waiting else Priority.WINDOW
    share = _SHARE_BESIDE_WINDOW if first == Priority.WINDOW else _SHARE_BESIDE_CLIENTS
    room, background_room = size, max(1, int(size * share))
    is_first_prefilling = False
    for job, slot, request in waiting:
        is_indivisible = request.rows and not request.rows.is_causal
        count = len(request.tokens) if is_indivisible else min(len(request.tokens), room)
        if job.priority == first:
            is_first_prefilling |= request.is_prefill
        elif is_first_prefilling:
            break
        elif request.is_prefill:
            count = min(count, background_room)
            background_room -= count
        without_outputs = len(request.tokens) - request.outputs
        reserved = max(0, request.cells - len(slot.tokens))
        if count := min(count, without_outputs + most_outputs, reserved):
            outputs = max(0, count - without_outputs)
            most_outputs -= outputs
            rows = request.rows.cut(0, count) if request.rows else None
            batch[job] = slot, SequenceTokens(slot.sequence, request.tokens[:count], outputs, rows)
            room -= count
    return batch
