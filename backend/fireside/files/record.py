"""Small JSON files that carry a format version."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fireside.files.disk import explaining_failure, rename, replacing
from fireside.files.space import evicting_when_full
from fireside.values.errors import StorageError
from fireside.values.text import well_formed

Json = dict[str, Any]


class Record:
    """A JSON object on disk. A damaged file is renamed; a newer version's is never changed."""

    def __init__(self, path: Path, version: int) -> None:
        self.path = path
        self._version = version

    def read(self) -> Json:
        """Return the object, which is empty if there is no file yet."""
        try:
            raw = self.path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            raise StorageError(f"Cannot read {self.path}: {error.strerror}.") from error
        try:
            data: Json = json.loads(raw)
            is_newer = data["version"] > self._version
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self.set_aside() from error
        if is_newer:
            raise StorageError(f"{self.path} is from a newer Fireside, and was left as it is.")
        return data

    def update(self, change: Callable[[Json], object]) -> None:
        """Apply `change` to what is on disk now, so that another process's changes survive."""
        from filelock import FileLock

        with explaining_failure(self.path), FileLock(f"{self.path}.lock", timeout=5):
            data = {"version": self._version} | self.read()
            change(data)
            text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
            evicting_when_full(self.path.parent, lambda: self._write(text))

    def set_aside(self) -> StorageError:
        """Move a damaged file out of the way, and return the error that says where it went."""
        kept = self.path.with_name(f"{self.path.name}.damaged-{time.time_ns()}")
        with explaining_failure(kept):
            rename(self.path, kept)
        return StorageError(f"{self.path.name} was damaged. It has been kept as {kept}.")

    def _write(self, text: str) -> None:
        with replacing(self.path) as file:
            file.write(well_formed(text).encode())
