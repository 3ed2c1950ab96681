"""Resolving a path, a listed name or a Hugging Face repository to a local model file."""

import os
from collections.abc import Sequence
from pathlib import Path

from fireside.files.paths import expanded
from fireside.models import listing, names, owned
from fireside.models.missing_projector import get_missing_projector, is_projector_missing
from fireside.models.source import Source, parse_source
from fireside.values.cancel import Cancel
from fireside.values.errors import DownloadError, GatedError, ModelError
from fireside.values.events import OnProgress
from fireside.values.spelling import did_you_mean, nearest

# Files share their suffix, and repositories their owner, so these must be more alike than names.
_FILE_LIKENESS, _REPOSITORY_LIKENESS = 0.75, 0.85


def locate(model: str | os.PathLike[str], cancel: Cancel, progress: OnProgress) -> Path:
    """Return a file, a listed model of that name, or `owner/repo[:quant]`, pulled if new."""
    text = os.fspath(model)
    path = expanded(text)
    if not isinstance(model, str) or os.path.lexists(path):
        return path
    listed, source = listing.scan(cancel, uses=listing.EVERY_USE), parse_source(text)
    if known := named(text, listed):
        return known.path
    # A mistyped `folder/model.gguf` must not go to the network.
    if source and not source.repository.endswith(".gguf"):
        return _existing(source, cancel) or pull(text, cancel, progress)
    raise not_found(
        text, listed, " To download one, give its Hugging Face repository as owner/repo."
    )


def not_found(text: str, listed: Sequence[listing.LocalModel], advice: str = "") -> ModelError:
    """Return the error for a name that is no model's, with the nearest that is, or `advice`."""
    folder, file = os.path.split(text)
    here = [each for each in listed if not each.is_missing]
    beside = sorted(each.name for each in expanded(folder).glob("*.gguf"))
    if near := nearest(file, beside, cutoff=_FILE_LIKENESS):
        hint = f" Did you mean {Path(folder, near)}?"
    else:
        hint = did_you_mean(names.stem(file), (each.name for each in here))
    hint = hint or f" `fireside models` lists them.{advice}"
    return ModelError(f"There is no file or listed model named {text!r}.{hint}")


def named(name: str, listed: Sequence[listing.LocalModel]) -> listing.LocalModel | None:
    """Find a listed model by its name, with or without `:latest`, or by its repository's name."""
    matches = (each for each in listed if is_named(name, each))
    return min(matches, key=lambda it: (not it.is_usable, not _has_name(name, it)), default=None)


def on_offer(name: str, listed: Sequence[listing.LocalModel]) -> listing.LocalModel | None:
    """Find a listed model by its name, or as `owner/repo[:quant]`. Nothing is downloaded."""
    source = parse_source(name)
    return named(name, listed) or (already_here(source, listed) if source else None)


def is_named(name: str, model: listing.LocalModel) -> bool:
    """Return whether `name` is the model's own, or its repository's without the owner."""
    repository = model.repository.lower().split("/")[-1]
    return _has_name(name, model) or (bool(repository) and repository == name.lower())


def _has_name(name: str, model: listing.LocalModel) -> bool:
    return model.name.lower() in (name.lower(), f"{name.lower()}:latest")


def is_from(source: Source, model: listing.LocalModel) -> bool:
    """Return whether the model is from that repository, and has the tag if one is given."""
    file = _file_name(model, source.wanted.count("/") + 1)
    is_same = model.repository.lower() == source.repository.lower()
    return is_same and names.choose([file], source.wanted) is not None


def pull(text: str, cancel: Cancel, progress: OnProgress) -> Path:
    """Return the model that `text` names, using the network only for what is not here yet."""
    source = parse_source(text)
    if source is None and text and os.path.isdir(folder := expanded(text)):
        from fireside.models.convert.install import convert_folder

        return convert_folder(folder, cancel, progress)
    if source is None:
        raise DownloadError(
            f"{text!r} is not a Hugging Face repository. Give owner/repo or owner/repo:quant."
        )
    path = _existing(source, cancel)
    if path is None:
        path = _fetch(source, cancel, progress)
    else:
        get_missing_projector(source, path, cancel, progress)
    if not is_projector_missing(path):
        owned.discard(str(source))  # The parts of an earlier revision, if any.
    return path


def _fetch(source: Source, cancel: Cancel, progress: OnProgress) -> Path:
    from fireside.models.fetch import fetch

    try:
        return fetch(source, cancel, progress)
    except GatedError:
        raise
    except DownloadError as error:
        # A download makes the folder, so with one the repository exists and was spelt right.
        if source.folder.exists():
            raise
        here = {each.repository for each in listing.scan(cancel) if each.is_usable}
        if source.repository.lower() in map(str.lower, here):
            raise
        hint = did_you_mean(source.repository, sorted(here), cutoff=_REPOSITORY_LIKENESS)
        raise DownloadError(f"{error}{hint}") from error


def _existing(source: Source, cancel: Cancel) -> Path | None:
    own = names.choose(_whole_models(source.folder), source.wanted)
    if own and not _is_damaged(source.folder / own):
        return source.folder / own
    elsewhere = already_here(source, listing.scan(cancel, uses=listing.EVERY_USE))
    return elsewhere.path if elsewhere else None


def _is_damaged(model: Path) -> bool:
    """Check each shard. A damaged one that we downloaded is deleted, to be fetched again."""
    from fireside.models.header import DamagedError, read_header

    is_damaged = False
    for shard in map(model.with_name, names.shards(model.name)):
        try:
            read_header(shard)
        except DamagedError:
            is_damaged = True
            if owned.note_on(model):
                shard.unlink()
    return is_damaged


def already_here(source: Source, listed: Sequence[listing.LocalModel]) -> listing.LocalModel | None:
    """Return a usable local copy of the model, from Fireside's folder or another app's."""
    depth = source.wanted.count("/") + 1
    copies = {
        _file_name(each, depth): each
        for each in reversed(listed)
        if each.is_usable and each.repository.lower() == source.repository.lower()
    }
    name = names.choose(copies, source.wanted)
    return copies[name] if name else None


def _file_name(model: listing.LocalModel, depth: int) -> str:
    """Return the last parts of the path. Ollama and Jan keep no name, only the quantization."""
    has_name = model.path.suffix.lower() == ".gguf" and model.path.name != "model.gguf"
    return "/".join(model.path.parts[-depth:]) if has_name else f"{model.quantization}.gguf"


def _whole_models(folder: Path) -> list[str]:
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    return [name for name in names.models_among(files) if files.issuperset(names.shards(name))]
