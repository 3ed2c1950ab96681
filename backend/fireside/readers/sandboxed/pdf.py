"""PDF files."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pypdfium2

from fireside.process.helper import OnReport
from fireside.values.errors import InputError
from fireside.values.parts import Document


def read(path: Path, name: str, report: OnReport) -> Document:
    pages: list[str] = []
    with opened(path, name) as document:
        for page in document:
            report(len(pages), len(document))
            with closing(page), closing(page.get_textpage()) as text:
                # PDFium marks a hyphen at a line's end with U+0002.
                pages.append(text.get_text_bounded().replace("\r\n", "\n").replace("\x02", ""))
    blank = [str(number) for number, page in enumerate(pages, 1) if not page.strip()]
    if len(blank) == len(pages):
        raise InputError(f"{name} is a scanned PDF: it has pictures of pages, and no text.")
    note = f"{name} has no text on page {', '.join(blank)}; any scans there are left out."
    whole, starts = "", []
    for number, page in enumerate(pages, 1):
        starts.append(len(whole))
        whole += f"[Page {number}]\n{page}\n\n"
    return Document(name, whole.rstrip(), note if blank else "", pages=tuple(starts))


@contextmanager
def opened(path: Path, name: str) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(path)) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        problem = "is protected by a password" if "password" in str(error) else "is a damaged PDF"
        raise InputError(f"{name} {problem}.") from error
