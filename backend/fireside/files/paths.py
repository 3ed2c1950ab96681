"""Fireside's folders. `FIRESIDE_HOME` puts them all under one."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    if home := os.environ.get("FIRESIDE_HOME"):
        return Path(home).expanduser().absolute()
    return platformdirs.user_data_path("Fireside", appauthor=False)


def models_folder() -> Path:
    return data_folder() / "models"
