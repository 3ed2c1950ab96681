"""Writing exports to the disk."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from fireside.chats.export import export, export_all, export_several
from fireside.chats.file_names import file_name, file_stem, picture_name
from fireside.chats.reader import ChatReader
from fireside.files.disk import explaining_failure, replacing
from fireside.values.errors import InputError, StorageError
from fireside.values.parts import Image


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
        pictures = _PictureFolder(target)
        text = export(reader, chats[0], kind, pictures.address)
        pictures.write()
        _write(target, [text])
    elif kind == "json":
        _write(target, export_several(reader, chats, warn))
    else:
        for chat in filter(None, map(reader.listed, chats)):
            paths = (target / file_name(chat.title, kind, it) for it in itertools.count(1))
            path = next(each for each in paths if not each.exists())
            pictures = _PictureFolder(path)
            try:
                text = export(reader, chat.id, kind, pictures.address)
            except (InputError, StorageError) as error:
                warn(f"{error} It is not in the export.")
            else:
                pictures.write()
                _write(path, [text])


class _PictureFolder:
    """The pictures of a Markdown file, beside it, since many viewers do not show a data URL."""

    def __init__(self, markdown: Path) -> None:
        self._path = markdown.with_name(f"{file_stem(markdown.stem, 'Chat')} pictures")
        self._files: dict[str, bytes] = {}

    def address(self, image: Image) -> str:
        name = picture_name(image)
        self._files[name] = image.data
        return quote(f"{self._path.name}/{name}", errors="surrogateescape")

    def write(self) -> None:
        """Write the pictures that were given an address. With none, there is no folder."""
        for name, data in self._files.items():
            with explaining_failure(self._path / name), replacing(self._path / name) as file:
                file.write(data)


def _write(target: Path, parts: Iterable[str]) -> None:
    with explaining_failure(target), replacing(target) as file:
        file.writelines(part.encode() for part in parts)
