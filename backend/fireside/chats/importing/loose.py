"""Reading JSON that another app wrote. An optional field of the wrong type reads as absent."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any

Json = dict[str, Any]
_EARLIEST = 86_400  # Windows cannot show an earlier time.
_DAY = 86_400
_LATEST_IN_SECONDS = 1e11


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def fields(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def key(value: object) -> str | None:
    """Return an id, which some apps write as a number."""
    return str(value) if isinstance(value, str | int | float) and value != "" else None


def seconds(value: object) -> float | None:
    """Return a time given in seconds, in a fraction of those, or in ISO 8601."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            is_number = value.replace(".", "").isdigit()
            value = float(value) if is_number else datetime.fromisoformat(value).timestamp()
        if isinstance(value, int | float):
            scales = (value / 1000**power for power in range(4))
            moment = next((each for each in scales if each < _LATEST_IN_SECONDS), 0)
            return moment if _EARLIEST <= moment <= time.time() + _DAY else None
    return None


def content(value: object) -> str:
    """Return a message's text, given as it is or in parts. Anything else is damage."""
    if isinstance(value, list):
        return "\n\n".join(filter(None, (text(part.get("text")) for part in objects(value))))
    if not isinstance(value, str | None):
        raise TypeError("a message is not text")
    return value or ""
