"""Reading a file as text. Nothing is cut, and a note names what could not be read."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fireside.files.encodings import ENCODINGS
from fireside.process.helper import HelperProcess, Limits
from fireside.readers.sandboxed import dispatch
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError
from fireside.values.events import OnProgress, Progress, ignore_progress
from fireside.values.parts import Document
from fireside.values.text import well_formed
from fireside.values.wording import size

__all__ = ["ENCODINGS", "FileReader", "read_file", "read_stream", "render_page"]

_LIMITS = Limits(seconds=60, memory=2_000_000_000, idle_seconds=30)
# At the lowest priority, the helper gets little time while a reply is being written.
_BACKGROUND_LIMITS = Limits(seconds=300, memory=2_000_000_000, idle_seconds=30, priority="low")
_MAX_PIPED_BYTES = 200_000_000
_PIPE_CHUNK_BYTES = 65_536
_SMALL_TEXT_BYTES = 1_000_000


class _HelperError(InputError):
    """The helper has died or met a fault. The message does not name the file yet."""


class FileReader:
    """Reads one file at a time, and keeps its helper process for the next."""

    def __init__(self, *, is_background: bool = False) -> None:
        self._helper = _new_helper(_BACKGROUND_LIMITS if is_background else _LIMITS)
        self.close = self._helper.close

    def read(
        self,
        path: Path,
        cancel: Cancel,
        progress: OnProgress = ignore_progress,
        *,
        encoding: str = "",
    ) -> Document:
        """Read a file, whose kind is told by its content. `encoding` is for plain text."""
        try:
            with path.open("rb") as file:
                real = path.resolve()
                # The helper has descriptors of its own, so /dev/fd/3 is another file there.
                if not real.is_file() or real.is_relative_to("/dev/fd"):
                    return self.read_stream(file, path.name, cancel, progress, encoding=encoding)
            return _with_path(self._read(real, path.name, encoding, cancel, progress), path)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error

    def read_stream(
        self,
        file: BinaryIO,
        name: str,
        cancel: Cancel,
        progress: OnProgress = ignore_progress,
        *,
        encoding: str = "",
    ) -> Document:
        """Read an open file. It may be a pipe, which is read only once."""
        try:
            with _temporary_copy(file, name, cancel) as path:
                return self._read(path, name, encoding, cancel, progress)
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error

    def _read(
        self, path: Path, name: str, encoding: str, cancel: Cancel, progress: OnProgress
    ) -> Document:
        def report(done: int, total: int) -> None:
            progress(Progress("extract", done, total))

        raise_if_set(cancel)
        # Decoding this much is quicker than starting a process, and cannot crash or hang.
        if path.stat().st_size <= _SMALL_TEXT_BYTES and dispatch.kind_of(path, name) == "text":
            return dispatch.read(path, name, encoding, report)
        with _naming(name):
            document: Document = self._helper.call(
                "dispatch.read", path, name, encoding, cancel=cancel, report=report
            )
        return document


def render_page(path: Path, page: int, width: int, cancel: Cancel, *, marking: str = "") -> bytes:
    """Return a PPM picture of a PDF's page, counted from 1, with the text `marking` highlighted."""
    with _naming(path.name):
        picture: bytes = _renderer.call(
            "pdf_picture.render", path.absolute(), path.name, page, width, marking, cancel=cancel
        )
    return picture


def _new_helper(limits: Limits) -> HelperProcess:
    return HelperProcess("fireside.readers.sandboxed", _HelperError, limits)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except _HelperError as error:
        raise InputError(f"{name} cannot be read, and may be damaged. {error}") from error


def _with_path(document: Document, path: Path) -> Document:
    located = copy.copy(document)  # `replace` would hash the text again.
    vars(located).update(path=well_formed(str(path.absolute())))
    return located


@contextmanager
def _temporary_copy(file: BinaryIO, name: str, cancel: Cancel) -> Iterator[Path]:
    """Most formats are read from their end, and a pipe cannot be."""
    with tempfile.TemporaryDirectory(prefix="fireside-") as folder:
        path = Path(folder, "input")
        with path.open("wb") as output:
            # After a short read, a terminal would wait for a second Ctrl-D.
            while output.write(file.read(_PIPE_CHUNK_BYTES)) == _PIPE_CHUNK_BYTES:
                raise_if_set(cancel)
                if output.tell() > _MAX_PIPED_BYTES:
                    raise InputError(
                        f"{name} is over the limit of {size(_MAX_PIPED_BYTES)} for a pipe. "
                        "Attach the file itself."
                    )
        yield path


# A page is rendered by a helper of its own, so that it does not wait for a long book.
_renderer = _new_helper(_LIMITS)
_reader = FileReader()
read_file, read_stream = _reader.read, _reader.read_stream
