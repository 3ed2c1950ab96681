"""Flash attention for a long prefill only: on a CPU, it reads faster and writes more slowly."""

import logging
import time

from fireside.engine.job import Job
from fireside.kv_cache.decode_request import DecodeRequest
from fireside.native import cpu
from fireside.native.context import ContextLostError, LlamaContext
from fireside.values.errors import ModelError

# A switch copies the KV cache. With fewer tokens or bytes left to read, that does not pay.
LEAST_TOKENS, LEAST_BYTES = 512, 4_000_000
_COPIES = 4

_log = logging.getLogger(__name__)


class FlashPrefill:
    """Switches a context without flash attention to it, and back."""

    def __init__(self, context: LlamaContext, bytes_per_token: int, batch_size: int) -> None:
        self._context, self._bytes_per_token = context, bytes_per_token
        self._batch_size = batch_size
        self._reader: Job | None = None
        """The job for which flash attention was last found to pay."""
        self._is_possible = True

    def prepare_for(self, jobs: list[Job]) -> None:
        """Choose the kind of attention for a batch of these jobs, or for none."""
        context = self._context
        are_all_reading = all(
            isinstance(it.request, DecodeRequest) and it.request.is_prefill for it in jobs
        )
        if not are_all_reading or self._reader not in jobs:
            self._reader = (
                next(filter(self._has_much_left, jobs), None) if are_all_reading else None
            )
        is_wanted = self._reader is not None
        if is_wanted == context.is_flash_prefilling or not self._is_possible:
            return
        if cpu.available_memory() > _COPIES * context.used_cells * self._bytes_per_token:
            self._switch(is_wanted)

    def _has_much_left(self, job: Job) -> bool:
        """Only a state with tokens in it shows whether it can be converted, so one must be read."""
        assert job.slot
        assert isinstance(job.request, DecodeRequest)
        left = max(job.slot.target.length - len(job.slot.tokens), len(job.request.tokens))
        is_long = left >= LEAST_TOKENS and left * self._bytes_per_token >= LEAST_BYTES
        return is_long and (self._context.is_flash_prefilling or bool(job.slot.tokens))

    def _switch(self, is_on: bool) -> None:
        began = time.perf_counter()
        try:
            self._context.set_flash_prefill(self._batch_size if is_on else 0)
        except ContextLostError:
            raise
        except (ModelError, MemoryError) as error:
            self._is_possible = not is_on
            _log.info("Flash attention cannot be switched: %s", error)
        else:
            _log.info("flash attention: %s, in %.2f s", is_on, time.perf_counter() - began)
