"""Headings, found by the PDF's bookmarks, or by the size of their type where it has none."""

import itertools
import re
import unicodedata
from collections import Counter

import pypdfium2

from fireside.readers.sandboxed.pdf_tables import Row

_LARGER = 1.15
_LONGEST = 150
_MOST_LINES = 3
_DEEPEST = 4
_NUMBERING = re.compile(r"^\d+")

_Heading = tuple[list[Row], int]
"""Its lines, and its level from 1."""


def mark_headings(document: pypdfium2.PdfDocument, pages: list[list[Row]]) -> None:
    """Join the lines of each heading into its first row, and put `#` before it."""
    bookmarked = _bookmarked(document, pages)
    for rows, level in bookmarked if len(bookmarked) > 1 else _in_large_type(pages):
        rows[0].text = f"{'#' * min(level, _DEEPEST)} {' '.join(row.text for row in rows)}"
        rows[0].begins_paragraph = True
        for row in rows[1:]:
            row.text = ""


def letters(text: str) -> str:
    """Return only the letters and digits, so that two spellings of a text compare equal."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _bookmarked(document: pypdfium2.PdfDocument, pages: list[list[Row]]) -> list[_Heading]:
    headings = []
    unused: dict[int, list[tuple[str, Row]]] = {}
    for bookmark in document.get_toc():
        destination = bookmark.get_dest()
        page = destination.get_index() if destination else None
        if page is None or page >= len(pages):
            continue
        if page not in unused:
            unused[page] = [(letters(row.text), row) for row in pages[page] if row.size]
        if rows := _take_title(unused[page], _NUMBERING.sub("", letters(bookmark.get_title()))):
            headings.append((rows, bookmark.level + 1))
    return headings


def _take_title(rows: list[tuple[str, Row]], title: str) -> list[Row]:
    """Take the rows that spell a title. A running head may too, so the largest type wins."""
    found = [
        (-rows[start][1].size, start, end)
        for start in range(len(rows))
        for end in range(start + 1, min(start + _MOST_LINES, len(rows)) + 1)
        if title and rows[start][0] and rows[end - 1][0]
        if _NUMBERING.sub("", "".join(key for key, _ in rows[start:end])) == title
    ]
    if not found:
        return []
    _, start, end = min(found, key=lambda each: (each[0], each[2] - each[1]))
    taken = [row for _, row in rows[start:end]]
    rows[start:end] = [("", row) for row in taken]
    return taken


def _in_large_type(pages: list[list[Row]]) -> list[_Heading]:
    amounts = Counter[int]()
    for row in itertools.chain(*pages):
        amounts[round(row.size)] += len(row.text) if row.size else 0
    body = max(amounts, key=amounts.__getitem__, default=0)
    found = []
    for page in pages:
        for rows in _runs_of_one_size(page):
            text = " ".join(row.text for row in rows)
            is_short = len(rows) <= _MOST_LINES and len(text) <= _LONGEST
            if rows[0].size >= body * _LARGER > 0 and is_short and re.search(r"[^\W\d]{2}", text):
                found.append(rows)
    sizes = sorted({round(rows[0].size) for rows in found}, reverse=True)
    return [(rows, sizes.index(round(rows[0].size)) + 1) for rows in found]


def _runs_of_one_size(page: list[Row]) -> list[list[Row]]:
    runs: list[list[Row]] = []
    for row in page:
        if not runs or row.begins_paragraph or round(row.size) != round(runs[-1][0].size):
            runs.append([])
        runs[-1].append(row)
    return runs
