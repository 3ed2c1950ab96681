"""Telling a file's format by its content, and going through the chats in it."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, field

from fireside.chats.importing import (
    chatgpt,
    claude,
    gpt4all,
    jan,
    llama_cpp_ui,
    lm_studio,
    open_webui,
    own,
)
from fireside.chats.importing.foreign import BrokenError, Tree
from fireside.chats.importing.json_items import JsonText, open_json
from fireside.chats.importing.lenient import Json, lenient
from fireside.chats.importing.surroundings import File, Surroundings, parent_of
from fireside.values.cancel import Cancel
from fireside.values.wording import count

Read = Callable[[], Tree]
AddFolders = Callable[[list[str]], object]
# A list by itself, or in an object after a few plain fields, as Qwen Chat writes it.
_LIST_START = re.compile(
    r'\[|\{(?:\s*"\w+"\s*:\s*(?:"[^"]*"|[\w.]+)\s*,){0,9}\s*"(?:data|conversations)"\s*:\s*\['
)
_LINES_TO_TELL_JAN_BY = 10
_MOST_UNRECOGNISED_ITEMS = 100
_FORMATS = (chatgpt, claude, open_webui, lm_studio, llama_cpp_ui)
# Only to tell a damaged export from a file that was never one.
_USUAL_NAME = re.compile(r"^conversations(-\d+)?\.json$|\.conversation\.json$|^gpt4all-.*\.chat$")
_OWN_START = re.compile(rb'\W*format"\s*:\s*"fireside"')


class UnreadChat(NamedTuple):
    """A chat in a file: its name for messages, and the call that reads it."""

    name: str
    read: Read
    share: float = 1.0
    """How far into its file it ends."""


class _Titled(Struct):
    title: str = ""
    name: str = ""


class _TitledItem(_Titled):
    """The places where the apps keep a chat's title."""

    chat: _Titled = field(default_factory=_Titled)
    conv: _Titled = field(default_factory=_Titled)


def is_own_file(file: File) -> bool:
    """Return whether it is an export of Fireside's, unzipped. With pictures, one has any size."""
    with file.open("rb") as stream:
        return isinstance(file, Path) and bool(_OWN_START.match(stream.read(100)))


def entries(
    file: File, cancel: Cancel, warn: Callable[[str], object], add_folders: AddFolders
) -> Iterator[UnreadChat]:
    """Yield each chat in a file, unread; nothing if it holds none.

    `warn` gets lesser damage, and `add_folders` the folders that an export of ours lists.
    """
    with file.open("rb") as stream:
        start = stream.read(100)
    if start.startswith(gpt4all.MAGIC):
        yield UnreadChat(file.name, functools.partial(gpt4all.read, file.read_bytes(), cancel))
        return
    is_expected = bool(_USUAL_NAME.search(file.name) or _OWN_START.match(start))
    reader_of = functools.partial(_reader_of, Surroundings(file, cancel))
    own_reader = functools.partial(_own_reader, cancel)
    with open_json(file, cancel) as source:
        if source.skip(own.START):
            yield from _in_list(source.items(), source, own_reader, is_expected=True)
            if source.skip(own.FOLDERS_START):
                with suppress(ValueError, RecursionError):  # Only empty folders depend on it.
                    add_folders(own.folder_names(list(source.items())))
            return
        if source.skip(_LIST_START):
            yield from _in_list(source.items(), source, reader_of, is_expected=is_expected)
            return
        name = None
        for entry in _in_objects(source, file, cancel, reader_of, add_folders):
            name = file.name if name else entry.name
            yield entry
        if name and source.damaged_lines:
            warn(f"{name}: {count(source.damaged_lines, 'damaged line')} could not be read.")
        elif not name and is_expected:
            yield _broken(file.name, "the file is damaged or cut off")


def _in_list(
    items: Iterator[Any],
    source: JsonText,
    reader_of: Callable[[Any], Read | None],
    *,
    is_expected: bool,
) -> Iterator[UnreadChat]:
    unrecognised: list[UnreadChat] = []  # Broken chats, if any other item turns out to be a chat.
    number, name = 0, source.name
    try:
        for number, item in enumerate(items, 1):
            title = _name_of(item, f"chat {number} of {name}")
            if read := reader_of(item):
                is_expected = True
                yield UnreadChat(title, read, source.share)
            elif is_expected or number < _MOST_UNRECOGNISED_ITEMS:
                unrecognised.append(_broken(title, "it has no messages"))
            else:
                return
    except (ValueError, RecursionError):
        unrecognised.append(_broken(f"all after chat {number} of {name}", "the file is damaged"))
    yield from unrecognised if is_expected else ()


def _in_objects(
    source: JsonText,
    file: File,
    cancel: Cancel,
    reader_of: Callable[[Any], Read | None],
    add_folders: AddFolders,
) -> Iterator[UnreadChat]:
    rest = source.objects()
    first = list(itertools.islice(rest, _LINES_TO_TELL_JAN_BY))
    lines = itertools.chain(first, rest)
    if any(map(jan.is_message, first)) or (file.name == jan.MESSAGES and _thread(file, cancel)):
        thread, folder = _thread(file, cancel), parent_of(file).name
        read = functools.partial(jan.read, thread, list(lines), folder, cancel)
        yield UnreadChat(_name_of(thread, folder), read)
    elif len(first) == 1 and own.is_export(first[0]):
        chats = iter(own.chats_in(first[0], file.name))
        yield from _in_list(chats, source, functools.partial(_own_reader, cancel), is_expected=True)
        add_folders(own.folder_names(first[0].get("folders")))
    else:
        yield from _in_list(llama_cpp_ui.gathered(lines), source, reader_of, is_expected=False)


def _thread(messages: File, cancel: Cancel) -> Json:
    # The messages matter more than their title.
    with suppress(OSError, KeyError), open_json(parent_of(messages) / jan.THREAD, cancel) as source:
        return next(source.objects(), {})
    return {}


def _own_reader(cancel: Cancel, item: Any) -> Read:
    return functools.partial(own.read, item, cancel)


def _reader_of(surroundings: Surroundings, item: Any) -> Read | None:
    formats = _FORMATS if isinstance(item, dict) else ()
    kind = next((each for each in formats if each.recognises(item)), None)
    return functools.partial(kind.read, item, surroundings) if kind else None


def _name_of(item: Any, otherwise: str) -> str:
    outer = lenient(item, _TitledItem)
    titles = (text for it in (outer, outer.chat, outer.conv) for text in (it.title, it.name))
    title = " ".join(next(filter(None, titles), "").split())
    return f"“{title[:80]}”" if title else otherwise


def _broken(name: str, reason: str) -> UnreadChat:
    def refuse() -> Tree:
        raise BrokenError(reason)

    return UnreadChat(name, refuse)
