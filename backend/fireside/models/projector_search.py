"""Finding the files that may be a model's projector, by their names and places alone."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fireside.models import names, owned, stores
from fireside.values.cancel import Cancel

# llama.cpp's cache once kept all files in one folder, each as owner_repository_file.
_CACHE_PREFIX = re.compile(r"[^_]+_.+-GGUF_", re.IGNORECASE)


class Candidate(NamedTuple):
    """A file that is named like a projector, or that an app has noted as one."""

    path: Path
    is_its_own: bool
    """Whether its name or its place shows that it is meant for this model."""
    stamp: tuple[int, int] | None = None
    """Its size and modification time."""


class _Folder(NamedTuple):
    projectors: list[Path]
    subjects: set[str]
    """Those of its models' names."""


class ProjectorSearch:
    """Reads each folder once, however many models are asked about. So it serves for one scan."""

    def __init__(self, cancel: Cancel) -> None:
        self._cancel = cancel
        self._folder, self._stamp = functools.cache(_read_folder), functools.cache(_stamp)
        self._subject = functools.cache(names.subject)
        self._noted_by_ollama = functools.cache(lambda it: stores.ollama_projectors(it, cancel))

    def candidates(self, model: Path) -> list[Candidate]:
        """Return the candidates for a model, and for the file that it is a link to."""
        found = dict[Path, bool]()
        for path in dict.fromkeys([model, Path(os.path.realpath(model))]):
            for each in (*self._noted(path), *self._nearby(path)):
                found[each.path] = found.get(each.path, False) or each.is_its_own
        return [Candidate(path, is_own, self._stamp(path)) for path, is_own in found.items()]

    def _noted(self, model: Path) -> Iterator[Candidate]:
        is_blob = model.name.startswith("sha256-")
        noted = self._noted_by_ollama(model.parent.parent) if is_blob else self._noted_by_jan
        if model in noted:
            yield Candidate(noted[model], is_its_own=True)
        if (note := owned.note_on(model)) and note.projector and note.projector.exists():
            yield Candidate(note.projector, is_its_own=True)

    def _nearby(self, model: Path) -> Iterator[Candidate]:
        subject = names.subject(model.name)
        of_repository = self._repositories.folders_like(model)
        # A large model's shards are often in a folder named for their quantization.
        is_in_subfolder = bool(names.quantization(model.parent.name))
        above = model.parents[: 1 + is_in_subfolder]
        for folder in dict.fromkeys([*above, above[-1] / "mmproj", *of_repository]):
            projectors, subjects = self._folder(folder)
            is_alone = subjects <= {subject}
            for path in projectors:
                is_for_it = folder in of_repository or self._is_named_for(subject, path)
                # Where neither has a name, as model.gguf and mmproj.gguf, they agree too.
                is_namesake = self._subject(path.name) == subject and (is_alone or subject != "")
                is_its_own = is_namesake or (is_alone and is_for_it) or _share_prefix(path, model)
                yield Candidate(path, is_its_own)

    def _is_named_for(self, subject: str, projector: Path) -> bool:
        """Its folder has the model's name, or the start of it if the file names no other model."""
        folder = self._subject(projector.parent.name)
        is_short_name = subject.startswith(folder) and self._subject(projector.name) in subject
        return folder != "" and (folder == subject or is_short_name)

    @functools.cached_property
    def _noted_by_jan(self) -> dict[Path, Path]:
        return stores.jan_projectors(self._cancel)

    @functools.cached_property
    def _repositories(self) -> stores.Repositories:
        return stores.Repositories()


def _read_folder(folder: Path) -> _Folder:
    files = []
    with suppress(OSError):
        files = sorted(each.name for each in folder.iterdir() if not each.name.startswith("."))
    paths = (folder / name for name in files if names.is_projector(name))
    models = names.models_among(files)
    return _Folder(list(filter(os.path.isfile, paths)), set(map(names.subject, models)))


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        return (stat := path.stat()).st_size, stat.st_mtime_ns
    return None


def _share_prefix(projector: Path, model: Path) -> bool:
    prefix = _CACHE_PREFIX.match(projector.name)
    return bool(prefix and model.name.startswith(prefix[0]))
