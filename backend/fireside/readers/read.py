"""Reading a file as text or as a picture. A note names what could not be read."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fireside.files.encodings import ENCODINGS
from fireside.readers.helper import naming, new_helper
from fireside.readers.images import read_image
from fireside.readers.sandboxed import dispatch
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError
from fireside.values.events import OnProgress, Progress, ignore_progress
from fireside.values.parts import Document, Image
from fireside.values.text import well_formed
from fireside.values.wording import size

__all__ = [
    "ENCODINGS",
    "FileReader",
    "attach_file",
    "attach_stream",
    "read_file",
    "read_stream",
    "render_page",
]

_MAX_PIPED_BYTES = 200_000_000
_PIPE_CHUNK_BYTES = 65_536
_SMALL_TEXT_BYTES = 1_000_000


class FileReader:
    """Reads one file at a time, and keeps its helper process for the next."""

    def __init__(self, *, is_background: bool = False) -> None:
        self._helper = new_helper(is_background=is_background)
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
        with _readable(path, cancel) as (real, origin):
            return _with_path(self._read(real, path.name, encoding, cancel, progress), origin)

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
        with _temporary_copy(file, name, cancel) as path:
            return self._read(path, name, encoding, cancel, progress)

    def attach(
        self,
        path: Path,
        cancel: Cancel,
        progress: OnProgress = ignore_progress,
        *,
        encoding: str = "",
    ) -> Document | Image:
        """Like `read`, but the file may be a picture too."""
        with _readable(path, cancel) as (real, origin):
            if dispatch.kind_of(real, path.name) == "image":
                return read_image(real, cancel, name=path.name)
            return _with_path(self._read(real, path.name, encoding, cancel, progress), origin)

    def attach_stream(
        self,
        file: BinaryIO,
        name: str,
        cancel: Cancel,
        progress: OnProgress = ignore_progress,
        *,
        encoding: str = "",
    ) -> Document | Image:
        """Like `read_stream`, but the file may be a picture too."""
        with _temporary_copy(file, name, cancel) as path:
            if dispatch.kind_of(path, name) == "image":
                return read_image(path, cancel, name=name)
            return self._read(path, name, encoding, cancel, progress)

    def _read(
        self, path: Path, name: str, encoding: str, cancel: Cancel, progress: OnProgress
    ) -> Document:
        def report(done: int, total: int) -> None:
            progress(Progress("extract", done, total))

        raise_if_set(cancel)
        kind = dispatch.kind_of(path, name)
        # Refusing a picture or decoding a short text is quicker than starting a process, and safe.
        if kind == "image" or (kind == "text" and path.stat().st_size <= _SMALL_TEXT_BYTES):
            return dispatch.read(path, name, encoding, report)
        with naming(name):
            document: Document = self._helper.call(
                "dispatch.read", path, name, encoding, cancel=cancel, report=report
            )
        return document


def render_page(path: Path, page: int, width: int, cancel: Cancel, *, marking: str = "") -> bytes:
    """Return a PPM picture of a PDF's page, counted from 1, with the text `marking` highlighted."""
    with naming(path.name):
        picture: bytes = _renderer.call(
            "pdf_picture.render", path.absolute(), path.name, page, width, marking, cancel=cancel
        )
    return picture


def _with_path(document: Document, path: str) -> Document:
    located = copy.copy(document)  # `replace` would hash the text again.
    vars(located).update(path=path)
    return located


@contextmanager
def _readable(path: Path, cancel: Cancel) -> Iterator[tuple[Path, str]]:
    """Yield a file that the helper can open, and the path to remember, which a pipe lacks."""
    with _explaining(path), path.open("rb") as file:
        real = path.resolve()
        # The helper has descriptors of its own, so /dev/fd/3 is another file there.
        if real.is_file() and not real.is_relative_to("/dev/fd"):
            yield real, well_formed(str(path.absolute()))
        else:
            with _temporary_copy(file, path.name, cancel) as copied:
                yield copied, ""


@contextmanager
def _explaining(source: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error


@contextmanager
def _temporary_copy(file: BinaryIO, name: str, cancel: Cancel) -> Iterator[Path]:
    """Most formats are read from their end, and a pipe cannot be."""
    with _explaining(name), tempfile.TemporaryDirectory(prefix="fireside-") as folder:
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
_renderer = new_helper()
_reader = FileReader()
read_file, read_stream = _reader.read, _reader.read_stream
attach_file, attach_stream = _reader.attach, _reader.attach_stream
