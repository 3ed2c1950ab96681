"""The collections' names and folders. They are kept apart from the indexes, which can be lost."""

import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fireside.files.paths import expanded
from fireside.files.record import Json, Record
from fireside.values.errors import InputError
from fireside.values.text import well_formed

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Entry:
    """A collection. It gets a new `index` when it is rebuilt."""

    name: str
    folder: Path
    index: Path


class CollectionList:
    """`collections.json`. An index that it does not name is deleted."""

    def __init__(self, home: Path) -> None:
        self._record = Record(home / "collections.json", 1)
        self._indexes = home / "collections"

    def entries(self) -> dict[str, Entry]:
        try:
            return {
                name: Entry(name, Path(each["folder"]), self._index_path(each["index"]))
                for name, each in self._record.read().get("collections", {}).items()
            }
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise self._record.set_aside() from error

    def entry(self, name: str) -> Entry:
        entries = self.entries()
        if name not in entries:
            others = f" Use one of these: {', '.join(map(repr, entries))}." if entries else ""
            raise InputError(f"There is no collection named {name!r}.{others}")
        return entries[name]

    def add(self, folder: Path, name: str) -> None:
        """Adding the same again changes nothing. A folder that is gone gives way to the new one."""
        folder = expanded(folder).resolve()
        if not os.path.isdir(folder):
            raise InputError(f"There is no folder at {folder}.")
        if well_formed(str(folder)) != str(folder):
            raise InputError(f"The name of the folder {folder} is not valid Unicode. Rename it.")
        if not name.strip() or len(name) > _LONGEST_NAME or not name.isprintable():
            raise InputError(
                f"A collection’s name must be one line of 1 to {_LONGEST_NAME} characters."
            )

        def change(data: Json) -> None:
            new = {"folder": str(folder), "index": uuid.uuid4().hex}
            entry = data.setdefault("collections", {}).setdefault(name, new)
            if os.path.isdir(entry["folder"]) and not folder.samefile(entry["folder"]):
                raise InputError(
                    f"The collection {name!r} is of {entry['folder']}. Choose another name."
                )
            entry["folder"] = str(folder)

        self.entries()
        self._record.update(change)

    def remove(self, name: str) -> None:
        self.entry(name)
        self._record.update(lambda data: data["collections"].pop(name, None))
        self.delete_unlisted()

    def replace_index(self, entry: Entry) -> None:
        """Give the collection an empty index, unless another thread or process just has."""

        def change(data: Json) -> None:
            stored = data.get("collections", {}).get(entry.name)
            if stored and self._index_path(stored["index"]) == entry.index:
                stored["index"] = uuid.uuid4().hex

        self._record.update(change)
        self.delete_unlisted()

    def delete_unlisted(self) -> None:
        """On Windows an open file cannot be deleted, so whoever had it open calls this again."""
        files = list(self._indexes.glob("*"))  # First, so that one made meanwhile is listed.
        listed = {entry.index.stem for entry in self.entries().values()}
        for file in files:
            if file.name.partition(".")[0] not in listed:
                with suppress(OSError):
                    file.unlink()

    def _index_path(self, index: str) -> Path:
        return self._indexes / f"{uuid.UUID(index).hex}.db"
