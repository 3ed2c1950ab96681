"""Deciding whose tokens go into the next batch."""

from fireside.engine.job import Job
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.kv_cache.slot import Slot
from fireside.native.batch import SequenceTokens

# A batch takes longer the more tokens it has. So beside a reply of higher priority, prefilling
# gets only this share of one.
_BACKGROUND_SHARE = 1 / 8


def next_batch(jobs: list[Job], size: int) -> dict[Job, tuple[Slot, SequenceTokens]]:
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
    room, background_room = size, max(1, int(size * _BACKGROUND_SHARE))
    is_first_prefilling = False
    for job, slot, request in waiting:
        count = min(len(request.tokens), room)
        if job.priority == waiting[0][0].priority:
            is_first_prefilling |= request.is_prefill
        elif is_first_prefilling:
            break
        elif request.is_prefill:
            count = min(count, background_room)
            background_room -= count
        if count:
            outputs = max(0, request.outputs - (len(request.tokens) - count))
            batch[job] = slot, SequenceTokens(slot.sequence, request.tokens[:count], outputs)
            room -= count
    return batch
