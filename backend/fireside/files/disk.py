"""Atomic file writes, and readable errors for writes that fail."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fireside.values.errors import StorageError
from fireside.values.wording import size

TEMPORARY_SUFFIX = ".tmp"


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
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Turn a failure to write at `path` into a message for the user."""
    try:
        yield
    except OSError as error:
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror or error
        raise StorageError(f"Cannot write to {path}: {cause}.") from error


def require_space(folder: Path, needed: int) -> None:
    """Raise a `StorageError` unless the folder's disk has `needed` bytes free."""
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise StorageError(
            f"The disk is too full: {size(needed)} is needed in {folder}, and {size(free)} is free."
        )
