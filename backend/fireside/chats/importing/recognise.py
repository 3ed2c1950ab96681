"""Telling a file's format by its content, and going through the chats in it."""

import functools
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

from msgspec import Struct, field

from fireside.chats.importing import chatgpt, gpt4all, jan, llama_cpp_ui, lm_studio, open_webui, own
from fireside.chats.importing.foreign import BrokenError, Tree
from fireside.chats.importing.json_items import JsonText
from fireside.chats.importing.lenient import Json, lenient
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError
from fireside.values.wording import count

File = Path | zipfile.Path
Read = Callable[[], Tree]
_LIST_START = re.compile(r"\[")
_MOST_UNRECOGNISED_ITEMS = 100
_FORMATS = (chatgpt, open_webui, lm_studio, llama_cpp_ui)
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


def entries(file: File, cancel: Cancel, warn: Callable[[str], object]) -> Iterator[UnreadChat]:
    """Yield each chat in a file, unread; nothing if it holds none. `warn` gets lesser damage."""
    data = file.read_bytes()
    if data.startswith(gpt4all.MAGIC):
        yield UnreadChat(file.name, functools.partial(gpt4all.read, data))
        return
    is_expected = bool(_USUAL_NAME.search(file.name) or _OWN_START.match(data))
    try:
        source = JsonText(data, file.name, cancel)
    except InputError:
        source = JsonText(b"", file.name, cancel)
    del data
    if at := source.after(own.START):
        yield from _in_list(source.items(at), file.name, _own_reader, is_expected=True)
        return
    if at := source.after(_LIST_START):
        yield from _in_list(source.items(at), file.name, _reader_of, is_expected=is_expected)
        return
    lines, broken = source.objects()
    found = _in_objects(lines, file, cancel)
    if not found and is_expected and (broken or not lines):
        found = [_broken(file.name, "the file is damaged or cut off")]
    elif found and broken:
        warn(f"{found[0].name}: {count(broken, 'damaged line')} could not be read.")
    yield from found


def _in_list(
    items: Iterator[tuple[Any, float]],
    name: str,
    reader_of: Callable[[Any], Read | None],
    *,
    is_expected: bool,
) -> Iterator[UnreadChat]:
    unrecognised: list[UnreadChat] = []  # Broken chats, if any other item turns out to be a chat.
    number = 0
    try:
        for number, (item, share) in enumerate(items, 1):
            title = _name_of(item, f"chat {number} of {name}")
            if read := reader_of(item):
                is_expected = True
                yield UnreadChat(title, read, share)
            elif is_expected or number < _MOST_UNRECOGNISED_ITEMS:
                unrecognised.append(_broken(title, "it has no messages"))
            else:
                return
    except (ValueError, RecursionError):
        unrecognised.append(_broken(f"all after chat {number} of {name}", "the file is damaged"))
    yield from unrecognised if is_expected else ()


def _in_objects(lines: list[Json], file: File, cancel: Cancel) -> list[UnreadChat]:
    if any(map(jan.is_message, lines)) or (file.name == jan.MESSAGES and _thread(file, cancel)):
        thread, folder = _thread(file, cancel), _folder_of(file).name
        return [
            UnreadChat(_name_of(thread, folder), functools.partial(jan.read, thread, lines, folder))
        ]
    readers: list[tuple[Any, Read | None]]
    if len(lines) == 1 and own.is_export(lines[0]):
        readers = [(it, _own_reader(it)) for it in own.chats_in(lines[0], file.name)]
    else:
        readers = [(it, _reader_of(it)) for it in llama_cpp_ui.from_lines(lines) or lines]
    return [
        UnreadChat(_name_of(item, f"chat {number} of {file.name}"), read, number / len(readers))
        for number, (item, read) in enumerate(readers, 1)
        if read
    ]


def _thread(messages: File, cancel: Cancel) -> Json:
    with suppress(OSError, KeyError, InputError):  # The messages matter more than their title.
        data = (_folder_of(messages) / jan.THREAD).read_bytes()
        return next(iter(JsonText(data, jan.THREAD, cancel).objects()[0]), {})
    return {}


def _folder_of(file: File) -> File:
    return cast("File", file.parent)


def _own_reader(item: Any) -> Read:
    return functools.partial(own.read, item)


def _reader_of(item: Any) -> Read | None:
    formats = _FORMATS if isinstance(item, dict) else ()
    kind = next((each for each in formats if each.recognises(item)), None)
    return functools.partial(kind.read, item) if kind else None


def _name_of(item: Any, otherwise: str) -> str:
    outer = lenient(item, _TitledItem)
    titles = (text for it in (outer, outer.chat, outer.conv) for text in (it.title, it.name))
    title = " ".join(next(filter(None, titles), "").split())
    return f"“{title[:80]}”" if title else otherwise


def _broken(name: str, reason: str) -> UnreadChat:
    def refuse() -> Tree:
        raise BrokenError(reason)

    return UnreadChat(name, refuse)
