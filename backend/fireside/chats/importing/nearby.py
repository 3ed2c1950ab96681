"""Finding other apps' chats on this computer, and telling whether a file may hold chats."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from fireside.files import other_apps
from fireside.files.walk import files_under
from fireside.values.cancel import Cancel

# JSON in any Unicode encoding, an archive, or a file of GPT4All's.
_POSSIBLE_START = re.compile(rb"[\xef\xbb\xbf\xff\xfe\0\s]*[\[{]|PK\x03\x04|\xf5\xd5\x53\xcc")
_DOCUMENTS = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".ipynb", ".rtf")
_USUAL_PLACES = (
    *("conversations*.json", "gpt4all-*.chat"),
    *("messages.jsonl", "*/messages.jsonl", "threads/*/messages.jsonl"),
    *("*.conversation.json", "*/*.conversation.json", "conversations/*/*.conversation.json"),
)


class Nearby(NamedTuple):
    """A folder in which another app keeps chats, and their number."""

    app: str
    folder: Path
    chats: int


def chats_nearby(cancel: Cancel) -> list[Nearby]:
    """Return where other apps on this computer keep chats."""
    places = (
        *(("Jan", home / "threads", "messages.jsonl") for home in other_apps.jan()),
        *(
            ("LM Studio", it / "conversations", "*.conversation.json")
            for it in other_apps.lm_studio()
        ),
        *(("GPT4All", home, "gpt4all-*.chat") for home in other_apps.gpt4all()),
    )
    counted = (
        Nearby(app, folder, sum(each.match(pattern) for each in files_under(folder, cancel)))
        for app, folder, pattern in places
    )
    return [each for each in counted if each.chats]


def may_hold_chats(path: Path) -> bool:
    """Return false for a file that plainly holds none, and for a folder of other things."""
    try:
        if not os.path.isfile(path):
            return os.path.isdir(path) and _is_like_an_export(path)
        if path.suffix.lower() in _DOCUMENTS:
            return False
        with path.open("rb") as file:
            return bool(_POSSIBLE_START.match(file.read(1024)))
    except OSError:
        return False


def _is_like_an_export(folder: Path) -> bool:
    """Go by names near the top, since reading a large folder of documents would take long."""
    if any(any(folder.glob(pattern)) for pattern in _USUAL_PLACES):
        return True
    shown = (each for each in folder.iterdir() if not each.name.startswith("."))
    return all(each.suffix.lower() in (".json", ".jsonl", ".zip") for each in shown)
