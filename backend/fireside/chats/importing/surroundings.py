"""The files around an export, in its folder or its zip, which hold what the user attached."""

import bisect
import functools
import io
import mimetypes
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import cast

from fireside.readers.read import read_stream
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError

File = Path | zipfile.Path
UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
_LARGEST_ATTACHMENT = 50_000_000
_NO_TEXT = ("", "")


class Folder:
    """A folder's files. They are found in its listing, so no name in a chat leads outside it."""

    def __init__(self, path: File, cancel: Cancel) -> None:
        self._path, self._cancel = path, cancel

    def name_starting(self, start: str) -> str:
        """Return the first name that begins so, or nothing."""
        at = bisect.bisect_left(self._names, start)
        return next((it for it in self._names[at : at + 1] if it.startswith(start)), "")

    def read(self, name: str) -> bytes:
        """Return a file's bytes, or none if it is missing, unreadable or too large."""
        if name and self.name_starting(name) == name and (self._path / name).is_file():
            with suppress(*UNREADABLE), (self._path / name).open("rb") as file:
                data: bytes = file.read(_LARGEST_ATTACHMENT + 1)
                return data if len(data) <= _LARGEST_ATTACHMENT else b""
        return b""

    def text(self, name: str, shown_as: str) -> tuple[str, str]:
        """Return what `text_of` does for a file, which the user knows by the name `shown_as`."""
        return _NO_TEXT if _is_media(shown_as) else text_of(self.read(name), shown_as, self._cancel)

    @functools.cached_property
    def _names(self) -> list[str]:
        with suppress(OSError, ValueError):
            return sorted(each.name for each in self._path.iterdir())
        return []


class Surroundings:
    """Where a file of chats lies. Nothing is read until a chat names an attachment."""

    def __init__(self, file: File, cancel: Cancel) -> None:
        self.file = file.absolute() if isinstance(file, Path) else file
        self.cancel = cancel
        self.beside = Folder(parent_of(self.file), cancel)

    def below(self, name: str) -> tuple[File | None, list[str]]:
        """Return the nearest folder of that name above the file, and the folders between them."""
        parts = self.file.parts if isinstance(self.file, Path) else self.file.at.split("/")
        folder, between = parent_of(self.file), list[str]()
        for part in reversed(parts[:-1]):
            if part == name:
                return folder, between
            folder, between = parent_of(folder), [part, *between]
        return None, []


def parent_of(file: File) -> File:
    """Return the folder that a file is in. Nothing is above the top of a zip."""
    is_top = isinstance(file, zipfile.Path) and not file.at
    return file if is_top else cast("File", file.parent)


def text_of(data: bytes, name: str, cancel: Cancel) -> tuple[str, str]:
    """Return a file's text and the note on what that lacks, as if it were attached here."""
    if not data or _is_media(name):
        return _NO_TEXT
    with suppress(InputError):
        document = read_stream(io.BytesIO(data), name, cancel)
        return document.text, document.note
    return _NO_TEXT


def _is_media(name: str) -> bool:
    # Python's own table: the system's may call TypeScript a video.
    kind = _types().guess_type(name)[0] or ""
    return kind.startswith(("image/", "audio/", "video/")) and "svg" not in kind


_types = functools.cache(mimetypes.MimeTypes)
