"""The names of the files that chats, presets and attachments are saved to."""

import re

from fireside.values.parts import Image

SUFFIXES = {"markdown": ".md", "html": ".html", "json": ".json"}
_FORBIDDEN = re.compile(r'[\\/:*?"<>|\x00-\x1f]')
_DEVICES_OF_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST = 60  # At four bytes each, with a number and a suffix, within the usual 255.


def file_name(title: str, kind: str, number: int = 1) -> str:
    """Return the name of a chat's export. A `number` above 1 tells equal titles apart."""
    stem = file_stem(title, "Chat")
    return (f"{stem} {number}" if number > 1 else stem) + SUFFIXES[kind]


def picture_name(image: Image) -> str:
    """Return a name for a picture's file that no other picture has."""
    stem = file_stem(image.name.rpartition(".")[0] or image.name, "Picture")
    return f"{stem}-{image.digest[:8]}{image.suffix}"


def file_stem(text: str, noun: str) -> str:
    """Return `text` as a stem that every system accepts. `noun` goes before one that is not."""
    stem = _FORBIDDEN.sub("", text)[:_LONGEST].strip(" .…")
    return f"{noun} {stem}".strip() if not stem or _DEVICES_OF_WINDOWS.fullmatch(stem) else stem
