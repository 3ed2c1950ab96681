"""The name of a model on Hugging Face."""

import re
from dataclasses import dataclass
from pathlib import Path

from fireside.files.paths import models_folder

_PART = r"\w[\w.-]{0,95}"
_SOURCE = re.compile(
    rf"(?:(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/)?(?P<repository>{_PART}/{_PART})"
    r"(?::(?P<quantization>[\w.-]+)|/(?:blob|resolve)/main/(?P<file>[^?]+\.(?i:gguf))|/tree/main|/)?"
    r"(?:\?\S*)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Source:
    """A model on Hugging Face: a repository, and which of its files is wanted."""

    repository: str
    wanted: str
    """A quantization or a file name; empty leaves the choice to Fireside."""

    def __str__(self) -> str:
        if not self.wanted.lower().endswith(".gguf"):
            return f"{self.repository}:{self.wanted}".removesuffix(":")
        return f"{self.repository}/blob/main/{self.wanted}"

    @property
    def folder(self) -> Path:
        return models_folder() / self.repository


def parse_source(text: str) -> Source | None:
    """Read `owner/repo[:quant]`, or the address of a repository or of a file in it."""
    match = _SOURCE.fullmatch(text.strip())
    return match and Source(match["repository"], match["quantization"] or match["file"] or "")
