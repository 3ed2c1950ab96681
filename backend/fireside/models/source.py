"""The name of a model on Hugging Face, and the orders in which the hub lists models."""

import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from urllib.parse import unquote

from fireside.files.paths import models_folder

_PART = r"\w[\w.-]{0,95}"
_TAG = r"[\w.+-]+(?:/[\w.+-]+)*"
_SOURCE = re.compile(
    r"(?:(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/|hf://)?"
    rf"(?P<repository>{_PART}/{_PART})"
    rf"(?::(?P<tag>{_TAG})"
    r"|/(?:blob|resolve)/main/(?P<file>[^?]+\.(?i:gguf))"
    rf"|/tree/main(?:/(?P<folder>{_TAG}))?)?/?"
    r"(?:\?show_file_info=(?P<shown>[^&\s]+\.(?i:gguf))\S*|[?#]\S*)?",
    re.ASCII,
)


class Order(Enum):
    """An order of search results. The value is the hub's name for it."""

    DOWNLOADS = "downloads"
    LIKES = "likes"
    TRENDING = "trendingScore"
    NEWEST = "createdAt"


@dataclass(frozen=True)
class Source:
    """A model on Hugging Face: a repository, and which of its files is wanted."""

    repository: str
    wanted: str
    """A tag such as `UD-Q4_K_XL`, a file or a folder; empty leaves the choice to Fireside."""

    def __str__(self) -> str:
        if not self.wanted.lower().endswith(".gguf"):
            return f"{self.repository}:{self.wanted}".removesuffix(":")
        return f"{self.repository}/blob/main/{self.wanted}"

    @property
    def folder(self) -> Path:
        return models_folder() / self.repository


def parse_source(text: str) -> Source | None:
    """Read `owner/repo[:tag]`, or the address of a repository or of a file or folder in it."""
    match = _SOURCE.fullmatch(text.strip())
    if match is None:
        return None
    wanted = match["tag"] or match["file"] or match["shown"] or match["folder"] or ""
    return Source(match["repository"], unquote(wanted))
