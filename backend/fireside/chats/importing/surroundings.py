"""The files around an export, in its folder or its zip, which hold what the user attached."""

import bisect
import functools
import io
import itertools
import mimetypes
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import cast

from fireside.readers.images import is_image
from fireside.readers.read import read_stream
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError

File = Path | zipfile.Path
UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
_LARGEST_ATTACHMENT = 50_000_000
_NO_TEXT = ("", "")


class Folder:
    """A folder's files. Its listing has no links, and no name that is not in it is opened."""

    def __init__(self, path: File) -> None:
        self._path = path
        self._subfolders: dict[str, Folder] = {}

    def name_starting(self, start: str) -> str:
        """Return the first name that begins so, or nothing."""
        at = bisect.bisect_left(self._names, start)
        return next((it for it in self._names[at : at + 1] if it.startswith(start)), "")

    def subfolders(self, start: str) -> list["Folder"]:
        """Return the folders in it whose names begin so."""
        later = self._names[bisect.bisect_left(self._names, start) :]
        names = itertools.takewhile(lambda name: name.startswith(start), later)
        return [self._subfolders.setdefault(it, Folder(self._path / it)) for it in names]

    def read(self, name: str) -> bytes:
        """Return a file's bytes, or none if it is missing, unreadable or too large."""
        if name and self.name_starting(name) == name and (self._path / name).is_file():
            with suppress(*UNREADABLE), (self._path / name).open("rb") as file:
                data: bytes = file.read(_LARGEST_ATTACHMENT + 1)
                return data if len(data) <= _LARGEST_ATTACHMENT else b""
        return b""

    def attachment(self, name: str, shown_as: str) -> bytes:
        """Like `read`, but pass over a file whose name for the user is that of a recording."""
        return b"" if _media_type(shown_as).startswith(("audio/", "video/")) else self.read(name)

    @functools.cached_property
    def _names(self) -> list[str]:
        with suppress(OSError, ValueError):
            return sorted(each.name for each in self._path.iterdir() if _stays_inside(each))
        return []


class Surroundings:
    """Where a file of chats lies. Nothing is read until a chat names an attachment."""

    def __init__(self, file: File, cancel: Cancel) -> None:
        self.file = file.absolute() if isinstance(file, Path) else file
        self.cancel = cancel
        self.beside = Folder(parent_of(self.file))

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
    if not data or is_image(data) or _is_media(name):
        return _NO_TEXT
    with suppress(InputError):
        document = read_stream(io.BytesIO(data), name, cancel)
        return document.text, document.note
    return _NO_TEXT


def _stays_inside(entry: File) -> bool:
    """A zip's links are read as the plain files that they are in it."""
    return not (isinstance(entry, Path) and entry.is_symlink())


def _media_type(name: str) -> str:
    # Python's own table: the system's may call TypeScript a video.
    return _types().guess_type(name)[0] or ""


def _is_media(name: str) -> bool:
    kind = _media_type(name)
    return kind.startswith(("image/", "audio/", "video/")) and "svg" not in kind


_types = functools.cache(mimetypes.MimeTypes)
