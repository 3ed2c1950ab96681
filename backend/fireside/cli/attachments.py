"""Reading the files that `--attach` and `/attach` name: documents, pictures and PDFs' pages."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fireside.cli import standard_input
from fireside.cli.console import Console, printable
from fireside.readers.pdf_pages import MAX_PAGES, read_pages
from fireside.readers.read import attach_file
from fireside.values import wording
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError, NoTextError, UsageError
from fireside.values.info import ModelInfo
from fireside.values.parts import Document, Image

Attachment = Document | Image


class Scan(NamedTuple):
    """A PDF with no text. Whether its pages can be sent is known once the model has loaded."""

    path: Path
    error: NoTextError


def read_arguments(
    names: Sequence[str], encoding: str, pages: Sequence[int] | None
) -> list[Attachment | Scan]:
    """Read what `--attach` names. With `pages`, those of each PDF are sent as pictures."""
    if names.count("-") > 1:
        raise UsageError("standard input can be attached only once")
    pdfs = [name for name in names if pages and name.lower().endswith(".pdf")]
    if pages and not pdfs:
        raise UsageError("--pages needs --attach with a file that ends in .pdf")
    found: list[Attachment | Scan] = []
    with Console() as console:
        for name in names:
            if name in pdfs:
                found += read_pages(Path(name), Cancel(), console.progress, pages=pages)
            else:
                found.append(read(None if name == "-" else Path(name), encoding, console))
        for remark in (it for each in found for it in remarks(each, is_guessed=not encoding)):
            console.say(f"fireside: {remark}")
    return found


def read(path: Path | None, encoding: str, console: Console) -> Attachment | Scan:
    """Read a file or, with no path, standard input."""
    try:
        if path is None:
            return standard_input.read_attachment(console.progress, encoding)
        return attach_file(path, Cancel(), console.progress, encoding=encoding)
    except NoTextError as error:
        if path and path.is_file():
            return Scan(path, error)
        raise InputError(
            f"{error} To send its pages as pictures, attach the file itself."
        ) from None


def with_scans_rendered(
    found: Iterable[Attachment | Scan], info: ModelInfo, console: Console
) -> list[Attachment]:
    """Put pictures of its pages in the place of each scan, or refuse it if they cannot be sent."""
    return [
        part
        for each in found
        for part in (_pages_of(each, info, console) if isinstance(each, Scan) else [each])
    ]


def remarks(attachment: Attachment | Scan, *, is_guessed: bool) -> Iterator[str]:
    """Yield what the user should know of how a file was read."""
    if not isinstance(attachment, Scan) and attachment.note:
        yield printable(attachment.note)
    if not isinstance(attachment, Document):
        return
    if not is_guessed and not attachment.encoding:
        yield printable(f"--encoding is not used for {attachment.name}, which states its own.")
    elif is_guessed and attachment.encoding and not attachment.encoding.startswith("utf"):
        yield "You can name its encoding with --encoding."


def described(attachment: Attachment) -> str:
    if isinstance(attachment, Image):
        return f"{attachment.name} ({attachment.width} × {attachment.height})"
    return f"{attachment.name} ({wording.size(attachment.size)})"


def _pages_of(scan: Scan, info: ModelInfo, console: Console) -> list[Image]:
    name, pages = scan.path.name, wording.count(scan.error.pages, "page")
    if not info.can_see:
        raise InputError(f"{scan.error} {info.name} cannot see pictures of its pages either.")
    if scan.error.pages > MAX_PAGES:
        raise InputError(
            f"{name} has no text to read, and its {pages} are too many to send as pictures. "
            f"Choose up to {MAX_PAGES} of them with --attach and --pages."
        )
    images = read_pages(scan.path, Cancel(), console.progress)
    console.warn(f"{name} has no text to read, so the model gets pictures of its {pages}.")
    return images
