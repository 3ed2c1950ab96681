"""A table as Markdown, and in the forms that a spreadsheet pastes as text."""

import csv
import html
import io
import json
import re
import unicodedata
from collections.abc import Sequence

from fireside_gui.text.parts import Part, text_of

_RULES = {"left": ":--", "center": ":-:", "right": "--:"}
# A signed amount, a telephone number or a dash: with no name in it, it can call and read nothing.
_HARMLESS = re.compile(r"[-+][-0-9 .,/()%]*")
_UNCHANGED_NUMBER = re.compile(r"(?=.{1,15}\Z)(0|[1-9][0-9]*)")
# What a spreadsheet may take for a number, a date, a time, an amount, a truth value or an error.
_CONVERTIBLE = re.compile(r"\W*\d.*|\w{1,9}[-. ]*\d[-\d.,/ ]*|true|false|[#'].*", re.I | re.S)
_TEXT_CELL = "<td style='mso-number-format:\"\\@\"' sdnum='1033;0;@' data-sheets-value='{}'>{}</td>"
_BREAK_IN_A_CELL = "<br style='mso-data-placement:same-cell'>"


def as_markdown(rows: Sequence[Part]) -> str:
    """Return the table with each cell as it was written."""
    lines = [[cell.source.replace("|", "\\|") for cell in row.cells] for row in rows]
    lines.insert(1, [_RULES.get(cell.alignment, "---") for cell in rows[0].cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_tab_separated(rows: Sequence[Part]) -> str:
    """Return plain text, where only an apostrophe can keep a cell from being run or converted."""
    output = io.StringIO()
    csv.writer(output, delimiter="\t", lineterminator="\n").writerows(
        map(_plain_cell, row) for row in _texts(rows)
    )
    return output.getvalue()


def as_html(rows: Sequence[Part]) -> str:
    """Return cells that are marked as text for Excel, LibreOffice and Google Sheets."""
    body = "".join(f"<tr>{''.join(map(_html_cell, row))}</tr>" for row in _texts(rows))
    return f"<meta charset='utf-8'><table>{body}</table>"


def _texts(rows: Sequence[Part]) -> list[list[str]]:
    return [[text_of(cell.spans) for cell in row.cells] for row in rows]


def _is_formula(text: str) -> bool:
    return unicodedata.normalize("NFKC", text).lstrip(' \r\n"').startswith(("=", "+", "-", "@"))


def _plain_cell(text: str) -> str:
    # Not every spreadsheet honours quotes. There, a tab or a break would begin an unguarded cell.
    text = " ".join(text.split())
    is_convertible = _CONVERTIBLE.fullmatch(text) and not _UNCHANGED_NUMBER.fullmatch(text)
    return f"'{text}" if is_convertible or _is_formula(text) else text


def _html_cell(text: str) -> str:
    if _is_formula(text) and not _HARMLESS.fullmatch(text):  # In case the marks are ignored.
        text = f"'{text}"
    value = html.escape(json.dumps({"1": 2, "2": text}))  # Type 2 is a string.
    return _TEXT_CELL.format(value, html.escape(text).replace("\n", _BREAK_IN_A_CELL))
