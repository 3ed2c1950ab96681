"""Which embedding model collections use. The window and the terminal share this choice."""

from pathlib import Path
from typing import NamedTuple

from fireside.files.paths import data_folder, expanded
from fireside.files.record import Record
from fireside.models.locate import pull
from fireside.values.cancel import Cancel
from fireside.values.events import OnProgress

_FORMAT_VERSION = 1


class Suggestion(NamedTuple):
    """A model on Hugging Face, and the bytes that it takes to download."""

    repository: str
    size: int
    description: str


SUGGESTED = Suggestion(
    "intfloat/e5-small-v2",
    134_000_000,
    "A small model that finds English passages by their meaning, under the MIT licence.",
)


def chosen_model() -> Path | None:
    """Return the chosen model, or `None` if there is none or its file is gone."""
    path = _record().read().get("model")
    return Path(path) if isinstance(path, str) and Path(path).is_file() else None


def choose_model(path: Path | None) -> None:
    """Use this model from now on, or none. A file that cannot embed raises a `ModelError`."""
    from fireside.models.inspect import inspect_embedding_model

    chosen = None if path is None else str(inspect_embedding_model(expanded(path)).path)
    _record().update(lambda data: data.update(model=chosen))


def install_suggested(cancel: Cancel, progress: OnProgress) -> Path:
    """Download and convert the suggested model, unless it is here already, and choose it."""
    path = pull(SUGGESTED.repository, cancel, progress)
    choose_model(path)
    return path


def _record() -> Record:
    return Record(data_folder() / "embedding.json", _FORMAT_VERSION)
