"""The items of a JSON list or of JSON Lines, read from the file one by one.

So a large export is never in memory whole, and damage costs only what it hits.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from fireside.chats.importing.lenient import Json
from fireside.chats.importing.surroundings import File
from fireside.files.text import decode_text
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError

LARGEST_FILE = 2_000_000_000
_CHUNK = 1 << 20
_LONGEST_START = 1000
_NO_SEPARATOR = re.compile(r"[^\s,]")
_LONGEST_TOKEN = len(r"\ud83d\ude00")  # Besides strings and numbers.


class JsonText:
    """A text, parsed an item at a time. Parsing checks `cancel` after each object."""

    def __init__(self, name: str, stream: IO[str], length: int, cancel: Cancel) -> None:
        def check_cancel(item: Json) -> Json:
            # Running Python code here also releases the GIL to the window's thread.
            raise_if_set(cancel)
            return item

        self.name = name
        self.damaged_lines = 0
        self._stream, self._length, self._cancel = stream, length, cancel
        self._decoder = json.JSONDecoder(object_hook=check_cancel, strict=False)
        self._text, self._at, self._taken = "", 0, 0
        self._pass_separators()

    @property
    def share(self) -> float:
        """How much of the text is parsed."""
        return min(1, (self._taken - len(self._text) + self._at) / max(1, self._length))

    def skip(self, start: re.Pattern[str]) -> bool:
        """Pass over what comes next, if it is this."""
        if len(self._text) - self._at < _LONGEST_START:
            self._read_more()
        if found := start.match(self._text, self._at):
            self._at = found.end()
        return bool(found)

    def items(self) -> Iterator[Any]:
        """Yield the items of the list that has been opened. Damage raises `ValueError`."""
        while True:
            self._pass_separators()
            if self._text.startswith("]", self._at):
                return
            yield self._value()

    def objects(self) -> Iterator[Json]:
        """Yield the one object, or those of the lines. Broken lines are counted."""
        if self._text.startswith("{", self._at):
            with suppress(ValueError, RecursionError):
                yield self._value()
        for line in filter(str.strip, self._lines()):
            raise_if_set(self._cancel)
            if (value := self._object(line.lstrip("\ufeff").strip())) is None:
                self.damaged_lines += 1
            elif value:
                yield value

    def _object(self, line: str) -> Json | None:
        with suppress(ValueError, RecursionError):
            return dict(self._decoder.decode(line)) if line.startswith("{") else None
        return None

    def _lines(self) -> Iterator[str]:
        while (end := self._text.find("\n", self._at)) >= 0 or self._read_more():
            if end >= 0:
                line, self._at = self._text[self._at : end], end + 1
                yield line
        yield self._text[self._at :]

    def _value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_near_end = error.pos >= len(self._text) - _LONGEST_TOKEN
                if not ((is_near_end or "Unterminated" in error.msg) and self._read_more()):
                    raise
            else:
                if end < len(self._text) or not self._read_more():  # A number may go on.
                    self._at = end
                    return value

    def _pass_separators(self) -> None:
        while not (found := _NO_SEPARATOR.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return
        self._at = found.start()

    def _read_more(self) -> bool:
        """At least double what is unparsed, so that a long item is parsed only a few times."""
        raise_if_set(self._cancel)
        if more := self._stream.read(max(_CHUNK, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
            self._taken += len(more)
        return bool(more)


@contextmanager
def open_json(file: File, cancel: Cancel) -> Iterator[JsonText]:
    """Open a file in any encoding. One that holds binary data reads as empty."""
    encoding, length = _unicode_encoding(file, cancel)
    if encoding:
        with file.open("rb") as data, io.TextIOWrapper(data, encoding, "replace") as stream:
            yield JsonText(file.name, stream, length, cancel)
    else:  # No app writes such a file, and guessing its encoding takes all of it.
        text = ""
        with suppress(InputError):
            text = decode_text(file.read_bytes(), file.name, LARGEST_FILE)
        yield JsonText(file.name, io.StringIO(text), len(text), cancel)


def _unicode_encoding(file: File, cancel: Cancel) -> tuple[str | None, int]:
    """Return which of Unicode's encodings a file is in, if any, and its length in characters."""
    with file.open("rb") as stream:
        data, length = stream.read(_CHUNK), 0
        encoding = json.detect_encoding(data)
        decoder = codecs.getincrementaldecoder(encoding)()
        with suppress(UnicodeError):
            while data:
                raise_if_set(cancel)
                length += len(decoder.decode(data))
                data = stream.read(_CHUNK)
            return encoding, length
    return None, 0
