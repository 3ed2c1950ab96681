"""Listing the files of a Hugging Face repository, and searching for repositories."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from huggingface_hub import errors, hf_hub_url

from fireside.models import names
from fireside.models.hub import Hub
from fireside.models.source import Order, parse_source

_UNSAFE_PATH = re.compile(r"^/|(^|/)\.\.(/|$)|[\\:]")
_PAGE = 12


@dataclass(frozen=True)
class RemoteFile:
    """A file in a repository. Only files stored with Git LFS have a `sha256`."""

    name: str
    size: int
    identity: str
    """Changes whenever the content does."""
    sha256: str | None


@dataclass(frozen=True)
class Variant:
    """One model of a repository, usually one quantization. `is_usual` marks the default."""

    file: str
    """Empty for safetensors, which are converted."""
    label: str
    size: int
    is_usual: bool


@dataclass(frozen=True)
class Hit:
    """A repository that a search found."""

    repository: str
    downloads: int
    likes: int
    created: str
    """The day, as 2026-12-27."""
    licence: str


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
            self.is_gated = bool(info.get("gated"))
            self.files = {it.name: it for it in self._list() if not _UNSAFE_PATH.search(it.name)}
        self.models = names.models_of_repository({it.name: it.size for it in self.files.values()})
        """The first file of each GGUF model."""

    @property
    def safetensors(self) -> list[RemoteFile]:
        return [
            file
            for name, file in self.files.items()
            if name.startswith("model") and name.endswith(".safetensors") and "/" not in name
        ]

    def address_of(self, file: RemoteFile) -> str:
        return hf_hub_url(self.name, file.name, revision=self._revision, endpoint=self.hub.endpoint)

    def variants(self) -> list[Variant]:
        """Return the models on offer, smallest first."""
        models = self.models
        if not models and (weights := self.safetensors):
            return [Variant("", "Safetensors", sum(each.size for each in weights), True)]
        usual, kinds = names.choose(models, ""), [names.quantization(each) for each in models]
        variants = (
            Variant(
                name,
                kind if kind and kinds.count(kind) == 1 else names.stem(name),
                sum(self.files[shard].size for shard in names.shards(name)),
                name == usual,
            )
            for name, kind in zip(models, kinds, strict=True)
            if self.files.keys() >= {*names.shards(name)}
        )
        return sorted(variants, key=lambda variant: variant.size)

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
    with hub.explaining_failure():
        found, more = hub.page(page) if page else hub.page(f"{hub.endpoint}/api/models", query)
        return Hits([_hit(each) for each in found if parse_source(each["id"])], more)


def _hit(info: dict[str, Any]) -> Hit:
    downloads, likes = (int(info.get(key) or 0) for key in ("downloads", "likes"))
    created = str(info.get("createdAt") or "").partition("T")[0]
    return Hit(info["id"], downloads, likes, created, _licence(info))


def _licence(info: dict[str, Any]) -> str:
    stated = (tag for tag in info.get("tags") or () if tag.startswith("license:"))
    return str(next(stated, "")).removeprefix("license:")
