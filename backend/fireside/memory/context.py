"""The central rule: text is the truth, and the model's memory is a cache of it."""

from collections.abc import Collection, Generator, Sequence

from fireside.native.memory import Memory, State
from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.tokens import common_prefix

_MAX_CHECKPOINTS = 6


class Context:
    """`tokens` is at all times exactly what the memory holds."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.tokens: list[int] = []
        self._checkpoints: dict[int, State] = {}

    def sync(
        self, tokens: Sequence[int], cancel: Cancel, checkpoints: Collection[int] = ()
    ) -> Generator[Progress, None, int]:
        """Make the memory hold `tokens`, unless cancelled, and return how many were reused.

        `checkpoints` are the lengths that a later call is likely to come back to.
        """
        # The last token is always evaluated, because its logits are needed.
        self._rewind(min(common_prefix(self.tokens, tokens), len(tokens) - 1))
        reused = len(self.tokens)
        yield Progress("read", 0, len(tokens) - reused)
        while (start := len(self.tokens)) < len(tokens) and not cancel.is_set():
            if start in checkpoints:
                self._take_checkpoint()
            end = min([start + self.memory.batch_size, *(at for at in checkpoints if at > start)])
            if self.extend(tokens[start:end], cancel):
                yield Progress("read", len(self.tokens) - reused, len(tokens) - reused)
        return reused

    def extend(self, batch: Sequence[int], cancel: Cancel) -> bool:
        """Evaluate one batch more. Return false if it was cancelled."""
        try:
            self.tokens += batch
            if self.memory.evaluate(batch, cancel):
                return True
        except BaseException:
            self._forget_from(len(self.memory))
            raise
        self._forget_from(len(self.memory))
        return False

    def _rewind(self, keep: int) -> None:
        """Go back to `keep` tokens, or as near before that as this kind of memory allows."""
        if keep == len(self.tokens):
            return
        if not (keep and self.memory.cut(keep)):
            keep = max((at for at in self._checkpoints if at <= keep), default=0)
            if not (keep and self.memory.return_to(self._checkpoints[keep], keep)):
                keep = 0
                self.memory.clear()
        self._forget_from(keep)

    def _forget_from(self, length: int) -> None:
        if length < len(self.tokens):
            del self.tokens[length:]
            self._checkpoints = {at: it for at, it in self._checkpoints.items() if at <= length}

    def _take_checkpoint(self) -> None:
        if self.tokens and len(self.tokens) not in self._checkpoints:
            self._checkpoints[len(self.tokens)] = self.memory.checkpoint()
        if len(self._checkpoints) > _MAX_CHECKPOINTS:
            del self._checkpoints[min(self._checkpoints)]
