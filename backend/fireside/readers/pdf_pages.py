"""A PDF's pages as pictures, for a scan or for any page whose look matters."""

import re
from collections.abc import Sequence
from pathlib import Path

from fireside.readers.helper import naming, new_helper
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError
from fireside.values.events import OnProgress, Progress, ignore_progress
from fireside.values.parts import Image
from fireside.values.text import well_formed
from fireside.values.wording import count

MAX_PAGES = 30

_RANGE = re.compile(r"\s*([0-9]{1,6})\s*(?:[-–]\s*([0-9]{1,6})\s*)?")
_TOO_MANY = f"At most {MAX_PAGES} pages can be sent as pictures at once."

_helper = new_helper()


def read_pages(
    path: Path,
    cancel: Cancel,
    progress: OnProgress = ignore_progress,
    *,
    pages: Sequence[int] | None = None,
) -> list[Image]:
    """Return a picture of each of `pages`, which count from 1, or else of every page."""
    name, path = well_formed(path.name), path.absolute()
    with naming(name):
        total: int = _helper.call("pdf_picture.count_pages", path, name, cancel=cancel)
        pages = range(1, total + 1) if pages is None else pages
        if len(pages) > MAX_PAGES:
            raise InputError(f"{name} has {count(total, 'page')}. {_TOO_MANY} Choose some of them.")
        if missing := [number for number in pages if not 1 <= number <= total]:
            raise InputError(f"{name} has {count(total, 'page')}, and no page {missing[0]}.")
        images: list[Image] = []
        for number in pages:
            progress(Progress("extract", len(images), len(pages)))
            raise_if_set(cancel)
            images.append(_helper.call("images.page.read", path, name, number, cancel=cancel))
    progress(Progress("extract", len(images), len(pages)))
    return images


def parse_pages(text: str) -> list[int]:
    """Return the page numbers in a text such as "1-3, 7", each once."""
    pages: dict[int, None] = {}
    for piece in text.split(","):
        found = _RANGE.fullmatch(piece)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 1 <= first <= last:
            raise InputError(f"“{text}” is not a list of pages. Write it as in 1-3, 7.")
        pages |= dict.fromkeys(range(first, last + 1))
        if len(pages) > MAX_PAGES:
            raise InputError(_TOO_MANY)
    return list(pages)
