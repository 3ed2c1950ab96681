"""Deciding whose tokens go into the next batch."""

from fireside.engine.job import Job, Priority
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.kv_cache.slot import Slot
from fireside.native.batch import SequenceTokens

# A batch takes longer the more tokens it has. So beside a reply of higher priority, prefilling
# gets only a share of one. Beside clients, it is enough for a typed word and the markup after it.
_SHARE_BESIDE_WINDOW, _SHARE_BESIDE_CLIENTS = 1 / 8, 3 / 8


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
    first = waiting[0][0].priority if waiting else Priority.WINDOW
    share = _SHARE_BESIDE_WINDOW if first == Priority.WINDOW else _SHARE_BESIDE_CLIENTS
    room, background_room = size, max(1, int(size * share))
    is_first_prefilling = False
    for job, slot, request in waiting:
        count = min(len(request.tokens), room)
        if job.priority == first:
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
