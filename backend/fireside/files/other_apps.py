"""Where other apps keep their files. Fireside only ever reads these folders."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from fireside.files.paths import expanded
from fireside.files.text import read_text
from fireside.values.errors import InputError

_OLLAMA_SERVICE = "/usr/share/ollama/.ollama/models"
_LONGEST_POINTER = 10_000


def hugging_face() -> list[Path]:
    """Return the Hugging Face hub caches that exist."""
    homes = _folders(os.environ.get("HF_HOME"), *(it / "huggingface" for it in _caches()))
    return _folders(os.environ.get("HF_HUB_CACHE"), *(home / "hub" for home in homes))


def lm_studio() -> list[Path]:
    """Return LM Studio's home folders that exist."""
    pointed_at = ""
    with suppress(InputError):
        pointed_at = read_text(expanded("~/.lmstudio-home-pointer"), _LONGEST_POINTER).strip()
    given = os.environ.get("LMSTUDIO_HOME")
    return _folders(given, pointed_at, "~/.cache/lm-studio", "~/.lmstudio")


def ollama() -> list[Path]:
    """Return Ollama's model stores that exist."""
    return _folders(os.environ.get("OLLAMA_MODELS"), "~/.ollama/models", _OLLAMA_SERVICE)


def gpt4all() -> list[Path]:
    """Return GPT4All's folders that exist."""
    return _folders(platformdirs.user_data_path() / "nomic.ai" / "GPT4All", "~/.cache/gpt4all")


def jan() -> list[Path]:
    """Return Jan's data folder, if it exists."""
    return _folders(platformdirs.user_data_path(roaming=True) / "Jan" / "data")


def llama_cpp() -> list[Path]:
    """Return the folders that exist of those where llama.cpp has kept its downloads."""
    return _folders(os.environ.get("LLAMA_CACHE"), platformdirs.user_cache_path() / "llama.cpp")


def _caches() -> list[Path]:
    return _folders(os.environ.get("XDG_CACHE_HOME"), "~/.cache")


def _folders(*candidates: str | Path | None) -> list[Path]:
    paths = dict.fromkeys(expanded(each) for each in candidates if each)
    return list(filter(os.path.isdir, paths))
