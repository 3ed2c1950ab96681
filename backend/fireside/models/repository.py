"""Listing the files of a Hugging Face repository, and searching for repositories."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from http import HTTPStatus
from pathlib import Path
from typing import Any

from huggingface_hub import errors, hf_hub_url

from fireside.models import names
from fireside.models.hub import Hub
from fireside.models.projector_names import place_of, projector_for
from fireside.models.source import Order, parse_source

WEIGHT_FILES = "model*.safetensors"
_UNSAFE_PATH = re.compile(r"^/|(^|/)\.\.(/|$)|[\\:]")
_PAGE = 12
_SEEING_TASK = "image-text-to-text"
# Such a model has a projector too, but for sound.
_HEARING_TASKS = ("audio-text-to-text", "automatic-speech-recognition", "text-to-speech")


@dataclass(frozen=True)
class RemoteFile:
    """A file in a repository. Only files stored with Git LFS have a `sha256`."""

    name: str
    size: int
    identity: str
    """Changes whenever the content does."""
    sha256: str | None
    saved_as: str = ""
    """Its place in the download's folder, if that is not its `name`."""

    def within(self, folder: Path) -> Path:
        return folder / (self.saved_as or self.name)


@dataclass(frozen=True)
class Variant:
    """One model of a repository, usually one quantization. `is_usual` marks the default."""

    file: str
    """Empty for safetensors, which are converted."""
    label: str
    size: int
    """With its projector."""
    is_usual: bool
    can_see: bool


@dataclass(frozen=True)
class Hit:
    """A repository that a search found."""

    repository: str
    downloads: int
    likes: int
    created: str
    """The day, as 2026-12-27."""
    licence: str
    can_see: bool


@dataclass(frozen=True)
class Hits:
    """One page of search results, and the address of the next, if any."""

    hits: list[Hit]
    next_page: str


class Repository:
    """A repository pinned to its current commit, so later commits cannot mix into a download."""

    def __init__(self, name: str, hub: Hub) -> None:
        self.name, self.hub = name, hub
        with hub.explaining_failure(name):
            info, _ = hub.page(f"{hub.endpoint}/api/models/{name}")
            self._revision, self.licence = str(info["sha"]), _licence(info)
            self.is_gated, self._task = bool(info.get("gated")), info.get("pipeline_tag")
            self.files = {it.name: it for it in self._list() if not _UNSAFE_PATH.search(it.name)}
        self.models = names.models_of_repository({it.name: it.size for it in self.files.values()})
        """The first file of each GGUF model."""

    @property
    def safetensors(self) -> list[RemoteFile]:
        return [
            file
            for name, file in self.files.items()
            if fnmatchcase(name, WEIGHT_FILES) and "/" not in name
        ]

    def projector_of(self, model: str) -> RemoteFile | None:
        """Return the projector for pictures that goes with one of the `models`."""
        name = projector_for(model, self.models, self.files)
        if name is None or self._task in _HEARING_TASKS:
            return None
        return replace(self.files[name], saved_as=place_of(name, model))

    def address_of(self, file: RemoteFile) -> str:
        return hf_hub_url(self.name, file.name, revision=self._revision, endpoint=self.hub.endpoint)

    def variants(self) -> list[Variant]:
        """Return the models on offer, smallest first."""
        models = self.models
        if not models and (weights := self.safetensors):
            size = sum(each.size for each in weights)
            return [Variant("", "Safetensors", size, True, self._task == _SEEING_TASK)]
        usual, kinds = names.choose(models, ""), [names.quantization(each) for each in models]
        variants = (
            self._variant(
                name, kind if kind and kinds.count(kind) == 1 else names.stem(name), usual
            )
            for name, kind in zip(models, kinds, strict=True)
            if self.files.keys() >= {*names.shards(name)}
        )
        return sorted(variants, key=lambda variant: variant.size)

    def _variant(self, model: str, label: str, usual: str | None) -> Variant:
        projector = self.projector_of(model)
        size = sum(self.files[shard].size for shard in names.shards(model))
        size += projector.size if projector else 0
        return Variant(model, label, size, model == usual, projector is not None)

    def _list(self) -> Iterator[RemoteFile]:
        tree = f"{self.hub.endpoint}/api/models/{self.name}/tree"
        try:
            entries, more = self.hub.page(f"{tree}/{self._revision}", {"recursive": True})
        except errors.HfHubHTTPError as error:
            if error.response.status_code != HTTPStatus.NOT_FOUND:
                raise
            # A mirror can name a newer commit than it holds. The weights' checksums still apply.
            self._revision = "main"
            entries, more = self.hub.page(f"{tree}/main", {"recursive": True})
        while more:
            page, more = self.hub.page(more)
            entries += page
        for each in entries:
            if each["type"] == "file":
                large = each.get("lfs") or {}
                yield RemoteFile(each["path"], int(each["size"]), each["oid"], large.get("oid"))


def search(hub: Hub, words: str, page: str = "", order: Order = Order.DOWNLOADS) -> Hits:
    """Return a page of GGUF repositories. A later `page` keeps the words and order of the first."""
    query = {"search": words, "filter": "gguf", "sort": order.value, "limit": _PAGE}
    query["full"] = True  # Adds the names of the files.
    with hub.explaining_failure():
        found, more = hub.page(page) if page else hub.page(f"{hub.endpoint}/api/models", query)
        return Hits([_hit(each) for each in found if parse_source(each["id"])], more)


def _hit(info: dict[str, Any]) -> Hit:
    downloads, likes = (int(info.get(key) or 0) for key in ("downloads", "likes"))
    created = str(info.get("createdAt") or "").partition("T")[0]
    has_projector = any(names.is_projector(it["rfilename"]) for it in info.get("siblings") or ())
    can_see = has_projector and info.get("pipeline_tag") not in _HEARING_TASKS
    return Hit(info["id"], downloads, likes, created, _licence(info), can_see)


def _licence(info: dict[str, Any]) -> str:
    stated = (tag for tag in info.get("tags") or () if tag.startswith("license:"))
    return str(next(stated, "")).removeprefix("license:")
