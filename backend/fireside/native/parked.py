"""Holding the states of sequences while their context is replaced."""

import shutil
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from fireside.files.paths import data_folder
from fireside.native import cpu
from fireside.native.sequence import Sequence, State
from fireside.values.errors import ModelError

_PREFIX = "resizing-"
_LONGEST_RESIZE_SECONDS = 3600


class ParkedSequences:
    """Copies of sequences: in RAM or, where that is short, in files that `close` removes."""

    def __init__(self, sequences: list[Sequence]) -> None:
        for each in sequences:
            each.drop_if_borrowed()
        held = [each for each in sequences if len(each)]
        is_short = sum(each.state_size() for each in held) > cpu.available_memory() // 4
        with ExitStack() as stack:
            folder = _temporary_folder(stack) if is_short else None
            self._copies = [(each, _copy(each, folder), len(each), each.logits) for each in held]
            self.close = stack.pop_all().close

    def restore(self) -> None:
        """Put each copy back into its sequence, which must be empty."""
        for sequence, state, length, logits in self._copies:
            if not sequence.restore(state, length):
                raise ModelError("The engine refused the state of a sequence.")
            sequence.logits = logits


def remove_leftovers() -> None:
    """Delete the copies that a process left when it was killed. They hold a chat's tokens."""
    with suppress(OSError):
        for folder in data_folder().glob(f"{_PREFIX}*"):
            if folder.stat().st_mtime < time.time() - _LONGEST_RESIZE_SECONDS:
                shutil.rmtree(folder)


def _temporary_folder(stack: ExitStack) -> Path:
    """Not among the system's temporary files, which are often kept in RAM."""
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=data_folder())
    except OSError as error:
        raise MemoryError(f"there is no room to move the KV cache: {error.strerror}") from error
    return Path(stack.enter_context(folder))


def _copy(sequence: Sequence, folder: Path | None) -> State | Path:
    if folder is None:
        return sequence.state()
    if not sequence.write(path := folder / str(sequence.id)):
        raise MemoryError("there is no room to move the KV cache, in RAM or on the disk")
    return path
