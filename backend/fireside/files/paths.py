"""Fireside's folders. `FIRESIDE_HOME` puts them all under one."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """Return the folder of the chats, the settings and the downloaded models."""
    if home := os.environ.get("FIRESIDE_HOME"):
        return expanded(home)
    return platformdirs.user_data_path("Fireside", appauthor=False)


def models_folder() -> Path:
    """Return the folder that models are downloaded to."""
    return data_folder() / "models"


def cache_folder() -> Path:
    """Return the folder of the prompt cache."""
    if os.environ.get("FIRESIDE_HOME"):
        return data_folder() / "cache"
    return platformdirs.user_cache_path("Fireside", appauthor=False)


def expanded(path: str | os.PathLike[str]) -> Path:
    """Return the absolute path, with `~` resolved. `Path.expanduser` raises on `~nobody`."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
