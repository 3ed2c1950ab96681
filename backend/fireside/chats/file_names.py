"""The names of the files that chats are exported to."""

import re

SUFFIXES = {"markdown": ".md", "html": ".html", "json": ".json"}
_FORBIDDEN = re.compile(r'[\\/:*?"<>|\x00-\x1f]')
_DEVICES_OF_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST = 60  # At four bytes each, with a number and a suffix, within the usual 255.


def file_name(title: str, kind: str, number: int = 1) -> str:
    """Return a name that every system accepts. A `number` above 1 tells equal titles apart."""
    stem = _FORBIDDEN.sub("", title)[:_LONGEST].strip(" .…")
    if not stem or _DEVICES_OF_WINDOWS.fullmatch(stem):
        stem = f"Chat {stem}".strip()
    return (f"{stem} {number}" if number > 1 else stem) + SUFFIXES[kind]
