"""Reading text that is still arriving.

A parser is a generator, which yields whenever it needs more text. So it reads each character once,
and what it finds does not depend on how the text was cut into pieces.
"""

import functools
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, TypeVar

from fireside.call_syntax.patterns import as_regex

if TYPE_CHECKING:
    import regex

_T = TypeVar("_T")
Reading = Generator[None, None, _T]
Emit = Callable[[str], object]


class MismatchError(ValueError):
    """The text does not follow the syntax."""


def _discard(_text: str) -> None:
    pass


class Cursor:
    """`text` is what has arrived and is not read yet."""

    def __init__(self) -> None:
        self.text = ""

    def take(self, pattern: str) -> Reading[dict[str, str] | None]:
        """Read markup if it comes next, and return what stands for its placeholders."""
        compiled = _compiled(pattern)
        while (found := compiled.match(self.text, partial=True)) and found.partial:
            yield
        if not found:
            return None
        self.text = self.text[found.end() :]
        return {name: text for name, text in found.groupdict().items() if text}

    def expect(self, pattern: str) -> Reading[dict[str, str]]:
        if (found := (yield from self.take(pattern))) is None:
            raise MismatchError
        return found

    def skip(self, text: str) -> Reading[bool]:
        """Pass just this text if it comes next, and say whether it did."""
        while len(self.text) < len(text) and text.startswith(self.text):
            yield
        is_next, self.text = self.text.startswith(text), self.text.removeprefix(text)
        return is_next

    def until(self, closing: str, emit: Emit = _discard, padding: str = "") -> Reading[str]:
        """Read raw text and its closing marker. Any `padding` and white space before that go."""
        marker, read = closing.strip(), []
        space = padding + closing[: closing.index(marker)]
        while (end := self.text.find(marker)) < 0:
            held = max(_overlap(self.text, each) for each in (marker, space + marker))
            read.append(self._pass(len(self.text) - held, emit))
            yield
        before = self.text[:end]
        self.text = self.text[end + len(marker) :]
        emit(last := before.removesuffix(space))
        return "".join([*read, last])

    def balanced(self, stops: str, emit: Emit = _discard) -> Reading[str]:
        """Read JSON or Python up to one of the `stops` that is outside brackets and quotes."""
        depth, quote, is_escaped, read = 0, "", False, list[str]()
        while True:
            for at, character in enumerate(self.text):
                if is_escaped:
                    is_escaped = False
                elif quote:
                    is_escaped, quote = character == "\\", "" if character == quote else quote
                elif character in stops and not depth:
                    return "".join([*read, self._pass(at, emit)])
                elif character in "\"'":
                    quote = character
                else:
                    depth += (character in "[{(") - (character in "]})")
            read.append(self._pass(len(self.text), emit))
            yield

    def _pass(self, length: int, emit: Emit) -> str:
        passed, self.text = self.text[:length], self.text[length:]
        emit(passed)
        return passed


@functools.lru_cache(maxsize=256)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex  # Unlike `re`, it can tell that a text may yet come to match.

    return regex.compile(as_regex(pattern))


def _overlap(text: str, marker: str) -> int:
    """Return how much of the text's end could be the start of the marker."""
    return next((n for n in range(len(marker) - 1, 0, -1) if text.endswith(marker[:n])), 0)
