"""Pictures as data URLs, and base64 as other programs write it."""

import base64
import re
from contextlib import suppress
from urllib.parse import unquote

from fireside.values.parts import Image

DATA_URL = re.compile(r"data:(?:image/(?P<kind>[a-z]{3,4})\b)?[^,]{0,200};base64,", re.IGNORECASE)
"""The start of one, up to its data."""


def data_url(image: Image) -> str:
    """Return a URL that holds the picture, without its name."""
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def from_data_url(url: object) -> bytes:
    """Return the bytes that a URL holds. Any other address has none: it is never opened."""
    start = DATA_URL.match(url) if isinstance(url, str) else None
    return from_base64(unquote(start.string[start.end() :])) if start else b""


def from_base64(text: object) -> bytes:
    """Return the bytes, or none if it is not base64. Either alphabet will do, padded or not."""
    with suppress(ValueError):
        return base64.urlsafe_b64decode(f"{text}==") if isinstance(text, str) else b""
    return b""
