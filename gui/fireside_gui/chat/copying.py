"""What can be taken out of a message: its code blocks, its tables and its links."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QMimeData

from fireside.chats.links import is_web_address
from fireside_gui.text import table_copy
from fireside_gui.text.parts import HEADS, Part, body_of, text_of

COPIED_BLOCKS = {
    "code": "Copy code",
    "table": "Copy table as Markdown",
    "cells": "Copy table for a spreadsheet",
}
"""By the action of a link in a card's head: what it does."""
_SAMPLE_LENGTH = 40


def plain(text: str) -> QMimeData:
    """Return text for the clipboard."""
    data = QMimeData()
    data.setText(text)
    return data


def block_data(parts: Sequence[Part], link: str) -> QMimeData | None:
    """Return what a link in the head of a code block or a table copies."""
    body = next((body for each, body in _blocks(parts) if each == link), None)
    if body is None:
        return None
    if link.startswith("code"):
        rows = (
            ("" if row.continues else "\n") + "".join(span.text for span in row.spans)
            for row in body
        )
        return plain("".join(rows).removeprefix("\n"))
    if link.startswith("table"):
        return plain(table_copy.as_markdown(body))
    data = plain(table_copy.as_tab_separated(body))
    data.setHtml(table_copy.as_html(body))
    return data


def copy_items(parts: Sequence[Part]) -> Iterator[tuple[str, str]]:
    """Yield the link and a title for each way to copy a block."""
    for link, body in _blocks(parts):
        start = " ".join(text_of(spans) for part in body[:5] for spans in part.contents)
        sample = " ".join(start.split())[:_SAMPLE_LENGTH]
        yield link, f"{COPIED_BLOCKS[link.partition('.')[0]]}: {sample}"


def web_links(parts: Sequence[Part]) -> list[str]:
    """Return each web address once."""
    links = (span.link for part in parts for spans in part.contents for span in spans)
    return list(dict.fromkeys(filter(is_web_address, links)))


def _blocks(parts: Sequence[Part]) -> Iterator[tuple[str, Sequence[Part]]]:
    for index, part in enumerate(parts):
        if part.kind in HEADS:
            yield from ((span.link, body_of(parts, index)) for span in part.spans if span.link)
