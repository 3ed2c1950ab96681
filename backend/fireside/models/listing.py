"""The list of models on this computer. What each header says is cached in `models.json`."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import xxhash

from fireside.files.paths import data_folder, expanded
from fireside.files.record import Json, Record
from fireside.models import names, owned, stores
from fireside.models.projector_search import ProjectorSearch
from fireside.models.stores import Found
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError, ModelError, StorageError
from fireside.values.text import well_formed

_FORMAT_VERSION = 1
Use = Literal["chat", "embedding"]
EVERY_USE: tuple[Use, ...] = ("chat", "embedding")


@dataclass(frozen=True, kw_only=True)
class LocalModel:
    """An entry of the list: a model file, where it was found and whether it can be used."""

    path: Path
    name: str
    source: str
    repository: str = ""
    quantization: str = ""
    licence: str = ""
    size: int = 0
    trained_context: int = 0
    problem: str = ""
    """Why the file cannot be used."""
    is_for_chat: bool = True
    is_for_embedding: bool = False
    is_missing: bool = False
    can_be_deleted: bool = False
    stamp: str = ""
    """Each shard's size and modification time, which tell when to read the header again."""
    projector: Path | None = None
    projector_stamp: str = ""
    """A hash of the same for the files that may be its projector."""

    @property
    def can_see(self) -> bool:
        return self.projector is not None

    @property
    def is_usable(self) -> bool:
        return not (self.problem or self.is_missing)

    @property
    def use(self) -> Use | None:
        """`None` for a file that is no model by itself, such as an adapter."""
        return "chat" if self.is_for_chat else "embedding" if self.is_for_embedding else None


def scan(
    cancel: Cancel,
    opened: Iterable[Path] = (),
    on_new: Callable[[LocalModel], object] = id,
    *,
    uses: tuple[Use, ...] = ("chat",),
) -> list[LocalModel]:
    """List the models for these uses, each under a unique name.

    `opened` adds files outside the known folders. `on_new` is called with each model whose header
    had to be read, so that a long scan can show results early.
    """
    data = _read()
    known, listed = _cached_entries(data), dict[str, LocalModel]()
    ranks = {path: rank for rank, path in enumerate(known)}
    opened_paths = (
        *opened,
        *(each.path for each in known.values() if each.source == stores.OPENED),
    )
    singles = (Found(path, stores.OPENED, names.stem(path.name)) for path in opened_paths)
    search = ProjectorSearch(cancel)
    for found in (*stores.everywhere(_folders(data), cancel), *singles):
        raise_if_set(cancel)
        real, earlier = os.path.realpath(found.path), known.get(found.path)
        if real not in listed and (stamp := _size_and_mtime(found.path)):
            is_current = earlier and earlier.stamp == stamp
            entry = earlier if earlier and is_current else _read_entry(found, stamp)
            listed[real] = _with_projector(_with_location(entry, found), search)
            if not is_current and listed[real].use in uses:
                on_new(listed[real])
    entries = [*listed.values(), *_missing(known.values(), listed.values())]
    # Known files come first, so that a new file of the same name is the one to get `~2`.
    entries.sort(key=lambda each: ranks.get(each.path, len(ranks)))
    _save_entries([each for each in entries if _is_storable(each.path)], known)
    models = _with_unique_names(each for use in EVERY_USE for each in entries if each.use == use)
    return [each for each in models if each.use in uses]


def folders() -> list[Path]:
    """Return the folders that the user has added."""
    return _folders(_read())


def add_folder(folder: Path) -> None:
    """List the models under this folder from now on."""
    if not os.path.isdir(folder := expanded(folder)):
        raise InputError(f"There is no folder at {folder}.")
    _record().update(
        lambda data: data.update(folders=list(map(str, dict.fromkeys([*_folders(data), folder]))))
    )


def remove_folder(folder: Path) -> None:
    """Stop listing a folder. Nothing in it is touched."""

    def remove(data: Json) -> None:
        data["folders"] = [str(each) for each in _folders(data) if each != folder]
        _drop(data, lambda each: each.source == stores.ADDED and each.path.is_relative_to(folder))

    if (folder := expanded(folder)) not in folders():
        raise InputError(f"{folder} is not among the folders that were added.")
    _record().update(remove)


def forget(path: Path) -> None:
    """Remove a file from the list, without touching it."""
    _record().update(lambda data: _drop(data, lambda each: each.path == path))


def _read_entry(found: Found, stamp: str) -> LocalModel:
    from fireside.models.inspect import inspect_file

    bare = LocalModel(path=found.path, name=found.name, source=found.source, stamp=stamp)
    try:
        file = inspect_file(found.path)
        trained = int(file.setting("context_length"))
    except ModelError as error:  # One that could not be read is tried again next time.
        is_lasting = not isinstance(error.__cause__, OSError)
        return replace(bare, problem=str(error), stamp=stamp if is_lasting else "")
    except (TypeError, ValueError, MemoryError):
        return replace(bare, problem=f"{found.name} has a damaged header.")
    bare = replace(bare, is_for_chat=file.is_for_chat, is_for_embedding=file.is_for_embedding)
    facts = replace(bare, quantization=file.quantization, licence=file.licence)
    return replace(facts, size=file.size, trained_context=trained)


def _with_location(entry: LocalModel, found: Found) -> LocalModel:
    download = owned.note_on(found.path) if found.source == stores.OWN else None
    return replace(
        entry,
        name=found.name,
        source=found.source,
        repository=found.repository,
        licence=entry.licence or found.licence or (download.licence if download else ""),
        can_be_deleted=download is not None,
        is_missing=False,
    )


def _with_projector(entry: LocalModel, search: ProjectorSearch) -> LocalModel:
    """Headers are read only when a candidate has come, gone or changed."""
    candidates = search.candidates(entry.path) if entry.is_for_chat and entry.is_usable else []
    if not candidates:
        return replace(entry, projector=None, projector_stamp="")
    stamp = xxhash.xxh3_64_hexdigest(ascii(candidates).encode())
    if stamp == entry.projector_stamp:
        return entry
    from fireside.models.inspect import inspect_file
    from fireside.models.projector import choose_projector

    with suppress(ModelError):
        chosen, problem = choose_projector(inspect_file(entry.path), candidates)
        if not problem:  # A file that could not be read is tried again next time.
            return replace(entry, projector=chosen.path if chosen else None, projector_stamp=stamp)
    return replace(entry, projector=None, projector_stamp="")


def _missing(known: Iterable[LocalModel], present: Iterable[LocalModel]) -> Iterator[LocalModel]:
    """Yield the known models whose files are gone, unless their app has updated them."""
    there = {(it.repository, it.name) for it in present if it.source in ("Hugging Face", "Ollama")}
    for each in known:
        was_usable = each.use and not each.problem
        if (
            was_usable
            and (each.repository, each.name) not in there
            and not os.path.exists(each.path)
        ):
            yield replace(each, is_missing=True, can_be_deleted=False)


def _with_unique_names(entries: Iterable[LocalModel]) -> Iterator[LocalModel]:
    taken = set()
    for entry in entries:
        name, number = entry.name, 1
        while name.lower() in taken:
            number += 1
            name = f"{entry.name}~{number}"
        taken.add(name.lower())
        yield replace(entry, name=name)


def _is_storable(path: Path) -> bool:
    return str(path) == well_formed(str(path))


def _size_and_mtime(path: Path) -> str:
    parts = []
    for shard in map(path.with_name, names.shards(path.name)):
        with suppress(OSError, ValueError):
            if shard.is_file():
                parts.append(f"{shard.stat().st_size}:{shard.stat().st_mtime_ns}")
    return " ".join(parts)


def _save_entries(entries: list[LocalModel], known: dict[Path, LocalModel]) -> None:
    def store(data: Json) -> None:
        # An entry that the user removed during the scan must not return, marked as missing.
        still = _cached_entries(data)
        data["files"] = [_stored(it) for it in entries if not it.is_missing or it.path in still]

    if {each.path: each for each in entries} != known:
        with suppress(StorageError):  # Without the cache, the next scan is only slower.
            _record().update(store)


def _drop(data: Json, is_unwanted: Callable[[LocalModel], bool]) -> None:
    data["files"] = [_stored(it) for it in _cached_entries(data).values() if not is_unwanted(it)]


def _stored(entry: LocalModel) -> Json:
    stored = dataclasses.asdict(entry) | {"path": str(entry.path)}
    size, trained = stored.pop("size"), stored.pop("trained_context")
    footprint = {"weights": size, "trained_context": trained}
    # Earlier versions drop an entry that has a field which they lack, but not for its footprint.
    if entry.is_for_chat:
        del stored["is_for_embedding"]
    projector, stamp = str(stored.pop("projector") or ""), stored.pop("projector_stamp")
    if stamp and _is_storable(Path(projector)):
        footprint |= {"projector": projector, "projector_stamp": stamp}
    return stored | {"footprint": footprint}


def _cached_entries(data: Json) -> dict[Path, LocalModel]:
    entries = {}
    for stored in _list(data.get("files")):
        with suppress(TypeError, KeyError, ValueError, AttributeError):
            fields = stored | {"path": Path(stored["path"])}
            if not fields.get("is_for_chat", True) and "is_for_embedding" not in fields:
                fields["stamp"] = ""  # An earlier version did not ask, so the header is read again.
            sizes = fields.pop("footprint")
            entry = LocalModel(
                **fields,
                size=int(sizes["weights"]),
                trained_context=int(sizes["trained_context"]),
                projector=Path(sizes["projector"]) if sizes.get("projector") else None,
                projector_stamp=sizes.get("projector_stamp", ""),
            )
            entries[entry.path] = entry
    return entries


def _folders(data: Json) -> list[Path]:
    return [Path(each) for each in _list(data.get("folders")) if isinstance(each, str)]


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _read() -> Json:
    try:
        return _record().read()
    except StorageError:  # The models can still be listed.
        return {}


def _record() -> Record:
    return Record(data_folder() / "models.json", _FORMAT_VERSION)
