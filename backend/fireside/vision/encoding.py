"""Encoding one tile on a thread of its own, which runs only while the engine's thread waits."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from fireside.native.batch import Embeddings
from fireside.values.errors import CancelledError

_SLICE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 60


class Encoding:
    """Work that takes seconds in one call, and yet can be paused, taken over and abandoned.

    So Stop never waits for it, it takes no core from a reply, and the turn that follows reading
    ahead carries on with it.
    """

    def __init__(self, key: str, work: Callable[[Callable[[], bool]], Embeddings]) -> None:
        """`work` must often call the function that it is given, and end if that returns false."""
        self.key, self.outcome = key, Future[Embeddings]()
        self._may_run, self._is_abandoned = threading.Event(), False
        # The thread ends with the tile. While its OpenMP team lives, the model's barriers sleep.
        # It is never joined: after Ctrl+C in `join`, Python 3.11 takes a running thread for ended.
        threading.Thread(
            target=self._run, args=[work], name="fireside-encoder", daemon=True
        ).start()

    def advance(self) -> None:
        """Let it run for a moment."""
        self._may_run.set()
        try:
            wait([self.outcome], _SLICE_SECONDS)
        finally:
            if not self._is_abandoned:
                self._may_run.clear()

    def abandon(self) -> None:
        """Have it end at its next check. Until it has, `outcome` is not done."""
        self._is_abandoned = True
        self._may_run.set()

    def close(self) -> None:
        self.abandon()
        wait([self.outcome])

    def _may_go_on(self) -> bool:
        return self._may_run.wait(_LONGEST_PAUSE_SECONDS) and not self._is_abandoned

    def _run(self, work: Callable[[Callable[[], bool]], Embeddings]) -> None:
        try:
            if not self._may_go_on():
                raise CancelledError
            self.outcome.set_result(work(self._may_go_on))
        except Exception as error:
            self.outcome.set_exception(error)
