"""Holding the states of sequences while their context is replaced."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from fireside.files.paths import data_folder
from fireside.native import cpu
from fireside.native.sequence import Sequence, State
from fireside.values.errors import ModelError


class ParkedSequences:
    """Copies of sequences: in RAM or, where that is short, in files that `close` removes."""

    def __init__(self, sequences: list[Sequence]) -> None:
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


def _temporary_folder(stack: ExitStack) -> Path:
    """Not among the system's temporary files, which are often kept in RAM."""
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        return Path(stack.enter_context(tempfile.TemporaryDirectory(dir=data_folder())))
    except OSError as error:
        raise ModelError(f"There is no room to move the KV cache: {error.strerror}.") from error


def _copy(sequence: Sequence, folder: Path | None) -> State | Path:
    if folder is None:
        return sequence.state()
    if not sequence.write(path := folder / str(sequence.id)):
        raise ModelError("There is no room to move the KV cache, in RAM or on the disk.")
    return path
