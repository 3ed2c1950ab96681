"""Listing the files under a folder that may hold symbolic link loops."""

import os
from collections.abc import Iterator
from pathlib import Path

from fireside.values.cancel import Cancel, raise_if_set


def files_under(folder: Path, cancel: Cancel) -> Iterator[Path]:
    """Yield the files in name order, skipping hidden ones and visiting each folder once."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        raise_if_set(cancel)
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
