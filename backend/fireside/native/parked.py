"""Holding the states of sequences while their context is replaced."""

import shutil
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from fireside.files.paths import data_folder
from fireside.native import cpu
from fireside.native.sequence import Logits, Sequence, State
from fireside.values.errors import ModelError

_PREFIX = "resizing-"
_LONGEST_RESIZE_SECONDS = 3600


class _Copy(NamedTuple):
    sequence: Sequence
    length: int
    logits: list[Logits]
    state: State | Path | None
    """Of the cells that it does not borrow, if there are any."""
    lender: Sequence
    borrowed: int = 0
    checkpoint: State | None = None


class ParkedSequences:
    """Copies of sequences: in RAM or, where that is short, in files that `close` removes.

    Cells that several share are copied once, and are shared again afterwards.
    """

    def __init__(self, sequences: list[Sequence], needs_checkpoints: bool) -> None:
        held = sorted(filter(len, sequences), key=_borrowed)  # Lenders come first.
        size = sum(it.state_size() * (len(it) - _borrowed(it)) // len(it) for it in held)
        with ExitStack() as stack:
            folder = _temporary_folder(stack) if size > cpu.available_memory() // 4 else None
            self._copies = [_copy(each, folder, needs_checkpoints) for each in held]
            self.close = stack.pop_all().close

    def restore(self) -> None:
        """Put each copy back into its sequence, which must be empty."""
        for sequence, length, logits, state, lender, borrowed, checkpoint in self._copies:
            is_restored = state is None or sequence.restore(state, length)
            if not is_restored or (borrowed and not sequence.borrow(lender, borrowed, checkpoint)):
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


def _borrowed(sequence: Sequence) -> int:
    return 0 if sequence.lender is sequence else sequence.sharing[sequence]


def _copy(sequence: Sequence, folder: Path | None, needs_checkpoint: bool) -> _Copy:
    length, logits, lender = len(sequence), sequence.logits, sequence.lender
    if not (borrowed := _borrowed(sequence)):
        return _Copy(sequence, length, logits, _state(sequence, folder), lender)
    checkpoint = sequence.checkpoint() if needs_checkpoint else None
    with sequence.without_borrowed_cells(checkpoint):
        state = _state(sequence, folder) if borrowed < length else None
    return _Copy(sequence, length, logits, state, lender, borrowed, checkpoint)


def _state(sequence: Sequence, folder: Path | None) -> State | Path:
    if folder is None:
        return sequence.state()
    if not sequence.write(path := folder / str(sequence.id)):
        raise MemoryError("there is no room to move the KV cache, in RAM or on the disk")
    return path
