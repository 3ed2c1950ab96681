"""Records of Fireside's own downloads, finished or not. It never deletes any other model."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fireside.files.disk import explaining_failure, rename
from fireside.files.paths import models_folder
from fireside.files.record import Json, Record
from fireside.models import names
from fireside.values.errors import ModelError, StorageError

LOCAL_OWNER = "local"
"""The folder, among those of repositories' owners, of what was converted from this computer."""
_FORMAT_VERSION = 1
_SCRATCH, _DELETED = ".partial-", ".deleted"


class Note(NamedTuple):
    """The hidden file beside a model that marks it as downloaded by Fireside."""

    licence: str
    projector: Path | None
    """Where its projector is, or will be once it is downloaded."""
    is_before_projectors: bool
    """Whether it is from a release that did not look for one."""


class Unfinished(NamedTuple):
    """A partial download: its source, the bytes done and in all, and the folder of its parts."""

    source: str
    done: int
    total: int
    scratch: Path


def note_download(model: Path, licence: str, projector: Path | None) -> None:
    """Mark a model as downloaded by Fireside, along with its projector."""
    place = Path(os.path.relpath(projector, model.parent)).as_posix() if projector else ""
    _note(model).update(lambda data: data.update(licence=licence, projector=place))


def note_on(model: Path) -> Note | None:
    """Return the model's `Note`, or `None` if Fireside did not download it."""
    with suppress(StorageError):
        if (data := _note(model).read()) and not model.is_symlink():
            place = Path(os.path.normpath(model.parent / str(data.get("projector", ""))))
            is_projector = names.is_projector(place.name) and _is_in_our_folder(place)
            licence = str(data.get("licence", ""))
            return Note(licence, place if is_projector else None, "projector" not in data)
    return None


def is_ours(model: Path) -> bool:
    """Return whether Fireside downloaded the model, and it is still in Fireside's folder."""
    return note_on(model) is not None and _is_in_our_folder(model)


def models_under(folder: Path) -> list[Path]:
    """Return the first file of each model in a folder, whoever put it there."""
    files = [each.relative_to(folder).as_posix() for each in folder.rglob("*")]
    return [folder / name for name in names.models_among(files)]


def deleted_with(model: Path) -> list[Path]:
    """Return a model's shards, and its projector unless another model may use that too."""
    files = [*map(model.with_name, names.shards(model.name))]
    if (note := note_on(model)) and (projector := note.projector):
        others = (note_on(each) for each in models_under(projector.parent) if each != model)
        if not any(not it or it.is_before_projectors or it.projector == projector for it in others):
            files.append(projector)
    return list(filter(Path.exists, files))


def move_to_trash(model: Path) -> None:
    """Hide a model's files by renaming them, until `restore` or `erase_deleted`."""
    if not is_ours(model):
        raise ModelError(f"Fireside did not download {model.name}, so it does not delete it.")
    with explaining_failure(model):
        for file in (*deleted_with(model), _note(model).path):
            rename(file, _hidden(file))


def restore(model: Path) -> None:
    """Undo `move_to_trash`."""
    with explaining_failure(model):
        rename(_hidden(_note(model).path), _note(model).path)
        projector = note.projector if (note := note_on(model)) else None
        if projector and _hidden(projector).exists():
            rename(_hidden(projector), projector)
        for shard in map(model.with_name, reversed(names.shards(model.name))):
            rename(_hidden(shard), shard)


def erase(model: Path) -> None:
    """Delete one model for good. Others in the trash stay, as the window may yet restore them."""
    files = (*deleted_with(model), _note(model).path)
    move_to_trash(model)
    with explaining_failure(model):
        for file in files:
            _hidden(file).unlink(missing_ok=True)
        Path(f"{_note(model).path}.lock").unlink(missing_ok=True)


def erase_deleted() -> None:
    """Delete for good the files that `move_to_trash` has hidden."""
    for file in models_folder().glob(f"*/*/**/.*{_DELETED}"):
        with suppress(OSError):
            file.unlink()


def scratch_for(folder: Path, key: str, source: str, total: int) -> Path:
    """Create the hidden folder for a download's parts, labelled so that it can be resumed."""
    scratch = folder / f"{_SCRATCH}{key}"
    _label(scratch).update(lambda data: data.update(source=source, total=total))
    return scratch


def unfinished() -> Iterator[Unfinished]:
    """Yield the partial downloads on the disk."""
    for scratch in sorted(models_folder().glob(f"*/*/{_SCRATCH}*")):
        with suppress(StorageError, OSError, KeyError, TypeError, ValueError):
            label: Json = _label(scratch).read()
            done = sum(each.stat().st_size for each in scratch.glob("*.part"))
            total = int(label["total"])
            yield Unfinished(str(label["source"]), min(done, total), total, scratch)


def discard(source: str) -> None:
    """Delete the parts of any unfinished download of `source`."""
    for each in unfinished():
        if each.source == source:
            shutil.rmtree(each.scratch, ignore_errors=True)


def _is_in_our_folder(file: Path) -> bool:
    return any(map(file.is_relative_to, (models_folder(), models_folder().resolve())))


def _hidden(file: Path) -> Path:
    return file.with_name(f".{file.name}{_DELETED}")


def _note(model: Path) -> Record:
    return Record(model.with_name(f".{model.name}.json"), _FORMAT_VERSION)


def _label(scratch: Path) -> Record:
    return Record(scratch / "download.json", _FORMAT_VERSION)
