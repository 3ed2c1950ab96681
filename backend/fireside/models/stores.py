"""Finding model files in Fireside's and other apps' folders, without reading the models."""

import glob
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from fireside.files import other_apps
from fireside.files.paths import models_folder
from fireside.files.text import read_text
from fireside.files.walk import files_under
from fireside.models import names
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError

OWN, ADDED, OPENED = "Fireside", "Folder", "File"
_LONGEST_MANIFEST = 1_000_000
_LONGEST_LICENCE_NAME = 48
_OLLAMA_LAYER = "application/vnd.ollama.image."
_MALFORMED = (InputError, ValueError, KeyError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Found:
    """A model file, with the app or folder that it was found in as its `source`."""

    path: Path
    source: str
    name: str
    repository: str = ""
    """Where on Hugging Face it came from, if the store says."""
    licence: str = ""
    projector: Path | None = None
    """The one that the app has noted for it."""


class Repositories:
    """The stores that keep a folder for each repository on Hugging Face."""

    def __init__(self) -> None:
        self._hubs = [*other_apps.hugging_face(), *other_apps.llama_cpp()]
        self._by_owner = [
            models_folder(),
            *(home / "models" for home in other_apps.lm_studio()),
            *(home / "llamacpp" / "models" for home in other_apps.jan()),
        ]

    def folders_like(self, model: Path) -> list[Path]:
        """Return the folders, in every store, of the repository that a model is from."""
        if not (repository := self._repository_of(model)):
            return []
        snapshots = f"models--{glob.escape(repository.replace('/', '--'))}/snapshots/*"
        cached = sorted(folder for hub in self._hubs for folder in hub.glob(snapshots))
        return [*(store / repository for store in self._by_owner), *cached]

    def _repository_of(self, model: Path) -> str:
        for hub in filter(model.parent.is_relative_to, self._hubs):
            if (folder := model.relative_to(hub).parts[0]).startswith("models--"):
                return _cached_repository(folder)
        for store in filter(model.is_relative_to, self._by_owner):
            if len(parts := model.relative_to(store).parts) > 2:
                return "/".join(parts[:2])
        return ""


def everywhere(added: list[Path], cancel: Cancel) -> Iterator[Found]:
    """Yield the models of every store. Where a file is yielded twice, the first entry counts."""
    yield from _by_repository(models_folder(), OWN, cancel)
    for hub in other_apps.hugging_face():
        yield from _hugging_face(hub, cancel)
    for home in other_apps.lm_studio():
        yield from _by_repository(home / "models", "LM Studio", cancel)
    for store in other_apps.ollama():
        yield from _ollama(store, cancel)
    for home in other_apps.gpt4all():
        yield from _ggufs_under(home, "GPT4All", cancel)
    for home in other_apps.jan():
        yield from _jan(home, cancel)
    for cache in other_apps.llama_cpp():
        yield from _hugging_face(cache, cancel, "llama.cpp")
        yield from _ggufs_under(cache, "llama.cpp", cancel)  # As older versions kept them.
    for folder in added:
        yield from _ggufs_under(folder, ADDED, cancel)


def in_hugging_face_cache(repository: str, sha256: str | None, size: int) -> Path | None:
    """Return a file's copy in the Hugging Face cache, which names files by SHA-256."""
    for hub in other_apps.hugging_face() if sha256 and sha256.isalnum() else ():
        blob = hub / f"models--{repository.replace('/', '--')}" / "blobs" / str(sha256)
        with suppress(OSError):
            if blob.stat().st_size == size:
                return blob
    return None


def ollama_projectors(store: Path, cancel: Cancel) -> dict[Path, Path]:
    """Return the projector of each model in this store that has one."""
    return {each.path: each.projector for each in _ollama(store, cancel) if each.projector}


def jan_projectors(cancel: Cancel) -> dict[Path, Path]:
    """Return the projector of each of Jan's models that has one."""
    models = (each for home in other_apps.jan() for each in _configured_in_jan(home, cancel))
    return {each.path: each.projector for each in models if each.projector}


def _ggufs_under(folder: Path, source: str, cancel: Cancel) -> Iterator[Found]:
    for path in files_under(folder, cancel):
        if names.models_among([path.name]) and not path.name.startswith("incomplete-"):
            name = names.stem(path.name)
            is_nameless = name.lower() == "model"
            first = path.with_name(names.shards(path.name)[0])
            yield Found(first, source, path.parent.name if is_nameless else name)


def _by_repository(folder: Path, source: str, cancel: Cancel) -> Iterator[Found]:
    for found in _ggufs_under(folder, source, cancel):
        parents = found.path.relative_to(folder).parts[:-1]
        yield replace(found, repository="/".join(parents[:2]) if len(parents) > 1 else "")


def _cached_repository(folder: str) -> str:
    return folder.removeprefix("models--").replace("--", "/", 1)


def _hugging_face(hub: Path, cancel: Cancel, source: str = "Hugging Face") -> Iterator[Found]:
    for folder in sorted(hub.glob("models--*")):
        repository = _cached_repository(folder.name)
        for found in _ggufs_under(folder / "snapshots", source, cancel):
            is_commit = re.fullmatch("[0-9a-f]{40}", found.name)
            name = repository.rpartition("/")[2] if is_commit else found.name
            yield replace(found, name=name, repository=repository)


def _ollama(store: Path, cancel: Cancel) -> Iterator[Found]:
    for manifest in files_under(store / "manifests", cancel):
        with suppress(*_MALFORMED):
            host, namespace, model, tag = manifest.relative_to(store / "manifests").parts
            blobs = {
                layer["mediaType"].removeprefix(_OLLAMA_LAYER): store / "blobs" / f"sha256-{digest}"
                for layer in reversed(json.loads(read_text(manifest, _LONGEST_MANIFEST))["layers"])
                if (digest := layer["digest"].removeprefix("sha256:")).isalnum()
            }
            yield Found(
                blobs["model"],
                "Ollama",
                f"{model}:{tag}" if namespace == "library" else f"{namespace}/{model}:{tag}",
                f"{namespace}/{model}" if host in ("hf.co", "huggingface.co") else "",
                _title_of(blobs["license"]) if "license" in blobs else "",
                blobs.get("projector"),
            )


def _title_of(licence: Path) -> str:
    with suppress(InputError):
        title = " ".join(read_text(licence, _LONGEST_MANIFEST).strip().partition("\n")[0].split())
        return title if len(title) <= _LONGEST_LICENCE_NAME else ""
    return ""


def _jan(home: Path, cancel: Cancel) -> Iterator[Found]:
    yield from _configured_in_jan(home, cancel)
    yield from _by_repository(home / "llamacpp" / "models", "Jan", cancel)
    yield from _ggufs_under(home / "models", "Jan", cancel)  # Where older versions kept them.


def _configured_in_jan(home: Path, cancel: Cancel) -> Iterator[Found]:
    import yaml

    models = home / "llamacpp" / "models"
    for config in (each for each in files_under(models, cancel) if each.name == "model.yml"):
        with suppress(*_MALFORMED, yaml.YAMLError):
            given = yaml.safe_load(read_text(config, _LONGEST_MANIFEST))
            if os.path.isfile(
                path := home / given["model_path"]
            ):  # An absolute path replaces `home`.
                repository = "/".join(config.relative_to(models).parts[:-1])
                projector = home / given["mmproj_path"] if given.get("mmproj_path") else None
                yield Found(path, "Jan", config.parent.name, repository, projector=projector)
