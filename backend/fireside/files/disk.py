"""Atomic file writes, and readable errors for writes that fail."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from fireside.files.space import is_full, make_room
from fireside.values.errors import DiskFullError, StorageError
from fireside.values.wording import size

TEMPORARY_SUFFIX = ".tmp"
# Windows' codes for denied access, a sharing violation and a lock violation.
_HELD_OPEN = (5, 32, 33)
_RENAME_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)


def rename(source: Path, target: Path) -> None:
    """Move a file over `target`. On Windows, wait up to two seconds for a scanner to let go."""
    for pause in _RENAME_PAUSES:
        try:
            source.replace(target)
        except OSError as error:
            if getattr(error, "winerror", None) not in _HELD_OPEN:
                raise
            time.sleep(pause)
        else:
            return
    source.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file, which is synced and renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = tempfile.NamedTemporaryFile(  # noqa: SIM115 - It is closed below, before the rename.
        suffix=TEMPORARY_SUFFIX, prefix=f"{path.name}.", dir=path.parent, delete=False
    )
    temporary = Path(file.name)
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Turn a failure to write at `path` into a message for the user."""
    try:
        yield
    except OSError as error:
        if is_full(error):
            raise DiskFullError(f"Cannot write to {path}: the disk is full.") from error
        raise StorageError(f"Cannot write to {path}: {error.strerror or error}.") from error


def require_space(folder: Path, needed: int) -> None:
    """Raise a `StorageError` unless the folder's disk has `needed` bytes free.

    Prompt states are deleted if that makes the difference.
    """
    if not make_room(folder, needed):
        free = shutil.disk_usage(folder).free
        raise StorageError(
            f"The disk is too full: {size(needed)} is needed in {folder}, and {size(free)} is free."
        )
