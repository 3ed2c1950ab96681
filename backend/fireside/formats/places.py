"""Finding the line and column of an error in a format's source."""

import json
import re
from collections.abc import Iterable

from fireside.values.errors import FormatError

JsonPath = tuple[str | int, ...]
_PUNCTUATION = re.compile(r"[\s,:]*")


class JsonValueError(FormatError):
    """An error about one value of a JSON text. Its message gives the line and the column."""

    by_path = ""
    """The message with the value's path instead, for someone who has not seen the text."""


def fault_in_value(text: str, path: Iterable[str | int], message: str) -> JsonValueError:
    """Return an error located at the value that `path` leads to."""
    path = tuple(path)
    located = fault_at(text, offset_of(text, path), message)
    fault = JsonValueError(str(located), located.line)
    place = f"At {'.'.join(map(str, path))}: " if path else ""
    fault.by_path = f"{place}{message.rstrip('.')}."
    return fault


def fault_at(text: str, offset: int, message: str) -> FormatError:
    """Return an error located at a character offset of `text`."""
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return fault_in_line(line, column, message)


def fault_in_line(line: int, column: int, message: str) -> FormatError:
    """Return an error located at a line and column, which both count from 1."""
    return FormatError(f"Line {line}, column {column}: {message.rstrip('.')}.", line)


def offset_of(text: str, path: Iterable[str | int]) -> int:
    """Return where the value at `path` begins in a JSON text."""
    decoder = json.JSONDecoder()

    def skip(at: int) -> int:
        return next(_PUNCTUATION.finditer(text, at)).end()

    def members(at: int) -> dict[str | int, int]:
        found: dict[str | int, int] = {}
        is_object, at = text[at] == "{", skip(at + 1)
        while text[at] not in "]}":
            key, at = decoder.raw_decode(text, at) if is_object else (len(found), at)
            found[key] = skip(at)
            at = skip(decoder.raw_decode(text, skip(at))[1])
        return found

    at = skip(0)
    for step in path:
        at = members(at).get(step, at) if text[at] in "[{" else at
    return at
