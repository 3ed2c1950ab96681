"""From what the user calls a model to a file on this computer."""

import os
from pathlib import Path

from fireside.files.paths import expanded, models_folder
from fireside.library import names
from fireside.library.source import Source, parse_source
from fireside.values.cancel import Cancel
from fireside.values.errors import DownloadError, ModelError
from fireside.values.events import OnProgress


def locate(model: str | os.PathLike[str], cancel: Cancel, progress: OnProgress) -> Path:
    """Return a file, a downloaded model of that name, or `owner/repo[:quant]`, pulled if new."""
    text = os.fspath(model)
    path = expanded(text)
    if not isinstance(model, str) or os.path.lexists(path):
        return path
    source = parse_source(text)
    # A mistyped `folder/model.gguf` must not go to the network.
    if source and not source.repository.endswith(".gguf"):
        return pull(text, cancel, progress)
    for known in downloaded():
        repository = known.relative_to(models_folder()).parts[1:2]
        if text.lower() in map(str.lower, (names.stem(known.name), *repository)):
            return known
    raise ModelError(
        f"There is no file or downloaded model named {text!r}. "
        "To download one, give its Hugging Face repository as owner/repo."
    )


def pull(text: str, cancel: Cancel, progress: OnProgress) -> Path:
    """Return the model that `text` names, using the network only if it is not here yet."""
    source = parse_source(text)
    if source is None:
        raise DownloadError(
            f"{text!r} is not a Hugging Face repository. Give owner/repo or owner/repo:quant."
        )
    local = already_here(source)
    if local and not _delete_if_damaged(local):
        return local
    from fireside.library.fetch import fetch

    return fetch(source, cancel, progress)


def _delete_if_damaged(model: Path) -> bool:
    from fireside.library.header import DamagedError, read_header

    shards = [model.with_name(name) for name in names.shards(model.name)]
    for shard in shards:
        try:
            read_header(shard)
        except DamagedError:
            shard.unlink()
    return not all(map(Path.exists, shards))


def already_here(source: Source) -> Path | None:
    name = names.choose(_whole_models(source.folder), source.wanted)
    return source.folder / name if name else None


def downloaded() -> list[Path]:
    return [models_folder() / name for name in _whole_models(models_folder())]


def _whole_models(folder: Path) -> list[str]:
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
    return [name for name in names.models_among(files) if files.issuperset(names.shards(name))]
