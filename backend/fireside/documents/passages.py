"""Splitting a document into passages that are small enough to quote."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

from fireside.values.parts import Document

_MAX_TOKENS = 250
_LONGEST = 4 * _MAX_TOKENS  # In characters.
_LONGEST_HEADING = 200
_LONGEST_HEADER = 600
# In any other text file, a line that begins with # is a comment.
_MARKED_UP = {".md", ".markdown", ".mdx", ".qmd", ".rmd", ".txt", ".htm", ".html", ".xhtml", ""}
_SEPARATED_VALUES = {".csv", ".tsv"}

_PAGE_LINE = re.compile(r"\s*\[(?:Page|Slide) \d+\]")
_HEADING_OR_FENCE = re.compile(r"\n(?:#{1,6} +(\S.*)|(```|~~~)[^`\n]*$)", re.MULTILINE)
_TABLE_HEADER = re.compile(r"^\|.*\n\|[ :|]*-[-: |]*\n", re.MULTILINE)
_TABLE_END = re.compile(r"\n(?!\|)")
_FIRST_LINE = re.compile(r".*\n")
_VISIBLE = re.compile(r"\S")
# Each matches up to the last place of its kind. The best kind to cut at comes first.
_BREAKS = [
    re.compile(f".*(?:{place})", re.DOTALL)
    for place in (
        r"\n\n",
        r"\|\n",
        r"[.!?:]\n",
        r"[.!?] |[\u3002\uff01\uff1f]",
        r"\n",
        r"[\s\u3001\uff0c]",
    )
]
_LINE_BREAKS = _BREAKS[-2:]


class Span(NamedTuple):
    """A passage. A document is the `gap` and the `body` of each of its spans in turn."""

    gap: str
    """What stands between the span before and this one: white space, and any `[Page N]`."""
    body: str
    page: int | None
    heading: str
    table_header: str
    """The head of the table that `body` begins in the middle of, or else nothing."""

    @property
    def text(self) -> str:
        return self.table_header + self.body


def split(document: Document) -> Iterator[Span]:
    """Yield passages of up to about 250 tokens. None crosses into another page or section."""
    text, previous_end = document.text, 0
    is_csv = _suffix(document) in _SEPARATED_VALUES and not text.startswith("|")
    tables = _csv_table(text) if is_csv else _pipe_tables(text)
    table = next(tables, None)
    for section, heading in _sections(document):
        for start, end in _cut(text, section, _LINE_BREAKS if is_csv else _BREAKS):
            while table and table.end <= start:
                table = next(tables, None)
            header = table.header if table and table.start <= start else ""
            gap, body = text[previous_end:start], text[start:end].rstrip()
            yield Span(gap, body, document.page_at(start), heading, header)
            previous_end = start + len(body)


class _Table(NamedTuple):
    header: str
    start: int
    """Where the rows under the header begin."""
    end: int


def _pipe_tables(text: str) -> Iterator[_Table]:
    position = 0 if "-" in text and "|" in text else len(text)
    while header := _TABLE_HEADER.search(text, position):
        end = _TABLE_END.search(text, header.end() - 1)
        position = end.end() if end else len(text)
        yield _Table(_shortened(header[0]), header.end(), position)


def _csv_table(text: str) -> Iterator[_Table]:
    if header := _FIRST_LINE.match(text):
        yield _Table(_shortened(header[0]), header.end(), len(text))


def _shortened(header: str) -> str:
    return header if len(header) <= _LONGEST_HEADER else f"{header[:_LONGEST_HEADER]}…\n"


def _suffix(document: Document) -> str:
    return PurePath(document.name).suffix.lower()


def _sections(document: Document) -> Iterator[tuple[range, str]]:
    """Yield the stretches between the starts of pages and of headings, each with its heading."""
    text, pages = document.text, set(document.pages)
    has_headings = not document.encoding or _suffix(document) in _MARKED_UP
    headings = dict(_headings(text)) if has_headings else {}
    heading, held = "", None
    for start, end in pairwise(sorted({0, len(text), *pages, *headings})):
        if start in pages and (line := _PAGE_LINE.match(text, start, end)):
            heading = "" if "Slide" in line[0] else heading
            start = line.end()
        heading = headings.get(start, heading)
        is_bare = start in headings and "\n" not in text[start:end].rstrip()
        start = start if held is None else held
        # A heading that another follows at once stays with it.
        held = start if is_bare and end in headings and end not in pages else None
        if held is None:
            yield range(start, end), heading


def _headings(text: str) -> Iterator[tuple[int, str]]:
    fence = None
    for line in _HEADING_OR_FENCE.finditer(f"\n{text}"):
        if line[2] and fence in (None, line[2]):
            fence = None if fence else line[2]
        elif line[1] and not fence:
            yield line.start(), line[1].strip()[:_LONGEST_HEADING]


def _cut(text: str, section: range, breaks: list[re.Pattern[str]]) -> Iterator[tuple[int, int]]:
    """Yield the starts and ends of pieces of about equal size."""
    end = section.start
    while visible := _VISIBLE.search(text, end, section.stop):
        # A line of code keeps its indentation.
        indented = text.rfind("\n", max(end - 1, visible.start() - 40, 0), visible.start()) + 1
        start = indented or visible.start()
        longest = _characters_that_fit(text[start : min(start + _LONGEST, section.stop)])
        left = section.stop - start
        if left <= longest:
            end = section.stop
        else:
            even = left // math.ceil(left / longest)
            first, last = start + even * 2 // 3, start + min(longest, even * 5 // 4)
            places = (each.match(text, first, last) for each in breaks)
            end = next((place.end() for place in places if place), last)
        yield start, end


def _characters_that_fit(sample: str) -> int:
    """A token is about four letters of English, but only one digit or one Chinese character."""
    data = sample.encode()
    digits = len(data) - len(data.translate(None, b"0123456789"))
    tokens = len(sample) / 4 + (len(data) - len(sample)) * 3 / 8 + digits * 3 / 4
    return int(len(sample) * _MAX_TOKENS / tokens)
