"""The items of a JSON list or of JSON Lines, one by one, so that damage costs only what it hits."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fireside.chats.importing.lenient import Json
from fireside.files.text import decode_text
from fireside.values.cancel import Cancel, raise_if_set

LARGEST_FILE = 2_000_000_000
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


class JsonText:
    """A file's text, parsed an item at a time. Parsing checks `cancel` after each object."""

    def __init__(self, data: bytes, name: str, cancel: Cancel) -> None:
        def check_cancel(item: Json) -> Json:
            # Running Python code here also releases the GIL to the window's thread.
            raise_if_set(cancel)
            return item

        self._text = _decoded(data, name).strip()
        self._decoder = json.JSONDecoder(object_hook=check_cancel, strict=False)

    def after(self, start: re.Pattern[str]) -> int:
        """Return where the text goes on, if it begins so; else 0."""
        return found.end() if (found := start.match(self._text)) else 0

    def items(self, at: int) -> Iterator[tuple[Any, float]]:
        """Yield a list's items, each with the share that is read. Damage raises `ValueError`."""
        while True:
            between = _BETWEEN_ITEMS.match(self._text, at)
            assert between
            if self._text.startswith("]", between.end()):
                return
            item, at = self._decoder.raw_decode(self._text, between.end())
            yield item, at / len(self._text)

    def objects(self) -> tuple[list[Json], int]:
        """Return the one object, or those of the lines, and how many lines are broken."""
        if whole := self._object(self._text):
            return [whole], 0
        # Not `splitlines`: a string may hold U+2028.
        lines = [self._object(line) for line in self._text.split("\n") if line.strip()]
        return [each for each in lines if each], lines.count(None)

    def _object(self, text: str) -> Json | None:
        try:
            value = self._decoder.decode(text.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


def _decoded(data: bytes, name: str) -> str:
    try:  # Nearly all are UTF-8, and guessing takes several copies of a large file.
        if b"\0" not in data[:100]:
            return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    return decode_text(data, name, LARGEST_FILE)
