"""Writing exports to the disk."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from fireside.chats.export import export, export_all, export_several
from fireside.chats.file_names import file_name
from fireside.chats.reader import ChatReader
from fireside.files.disk import explaining_failure, replacing
from fireside.values.errors import InputError, StorageError


def export_to(
    target: Path,
    reader: ChatReader,
    chats: Sequence[str] | None,
    kind: str,
    warn: Callable[[str], object],
) -> None:
    """Write chats, or with `None` all of them as JSON. `warn` hears of any that is left out.

    Several chats as Markdown or HTML get a new file each, and `target` is then their folder.
    """
    if chats is None:
        _write(target, export_all(reader, warn))
    elif len(chats) == 1:
        _write(target, [export(reader, chats[0], kind)])
    elif kind == "json":
        _write(target, export_several(reader, chats, warn))
    else:
        for chat in filter(None, map(reader.listed, chats)):
            try:
                text = export(reader, chat.id, kind)
            except (InputError, StorageError) as error:
                warn(f"{error} It is not in the export.")
            else:
                paths = (target / file_name(chat.title, kind, it) for it in itertools.count(1))
                _write(next(each for each in paths if not each.exists()), [text])


def _write(target: Path, parts: Iterable[str]) -> None:
    with explaining_failure(target), replacing(target) as file:
        file.writelines(part.encode() for part in parts)
