"""Downloading a repository's GGUF model and projector, or converting its safetensors to them."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fireside.files.disk import explaining_failure
from fireside.models import listing, names, owned, stores
from fireside.models.convert.converter import DESCRIPTION_FILES, QUANTIZATION, Converter
from fireside.models.convert.install import install, is_converted
from fireside.models.download import Downloader, is_downloaded, locked
from fireside.models.hub import Hub
from fireside.models.repository import RemoteFile, Repository
from fireside.models.source import Source
from fireside.values.cancel import Cancel
from fireside.values.errors import DownloadError, GatedError, StorageError
from fireside.values.events import OnProgress, ignore_progress


def fetch(source: Source, cancel: Cancel, progress: OnProgress) -> Path:
    """Download, and if need be convert, the model that `source` names. Return its path."""
    repository = Repository(source.repository, Hub(cancel, progress))
    if repository.models:
        files = _choose_gguf(repository, source.wanted)
    else:
        files = _choose_safetensors(repository, source.wanted)
    identity = repository.name.lower(), sum(file.size for file in files)
    for model in listing.scan(cancel):  # Ollama and Jan do not keep a file's name.
        is_same = (model.repository.lower(), model.size) == identity
        if is_same and model.is_usable and model.source in ("Ollama", "Jan"):
            return model.path
    if not repository.models:
        return _download_and_convert(repository, source, files, cancel, progress)
    model_path, projector = files[0].within(source.folder), repository.projector_of(files[0].name)
    to_follow = projector.size if projector and not is_downloaded(projector, source.folder) else 0
    with _scratch(source, files, cancel, to_follow) as scratch:
        downloader = Downloader(repository, scratch, cancel, progress)
        downloader.download(files, source.folder, to_follow=to_follow)
        _note(repository, source.folder, model_path)
    if projector and to_follow:
        _download_projector(repository, source, files, projector, cancel, progress)
    return model_path


def fetch_projector(
    repository: Repository, source: Source, model: Path, cancel: Cancel, progress: OnProgress
) -> None:
    """Get the projector of a model that Fireside has downloaded, if its repository has one."""
    note = owned.note_on(model)
    if note and note.projector and model == _converted_path(source) and not repository.models:
        _download_and_convert(
            repository, source, _choose_safetensors(repository, ""), cancel, progress
        )
    elif projector := _note(repository, source.folder, model):
        _download_projector(repository, source, [], projector, cancel, progress)


def _note(repository: Repository, folder: Path, model: Path) -> RemoteFile | None:
    """Note a model's projector, and return it. Older downloads beside it get theirs noted too."""

    def note(path: Path) -> RemoteFile | None:
        projector = repository.projector_of(path.relative_to(folder).as_posix())
        owned.note_download(
            path, repository.licence, projector.within(folder) if projector else None
        )
        return projector

    for other in owned.models_under(folder):
        if (earlier := owned.note_on(other)) and earlier.is_before_projectors:
            note(other)
    return note(model)


def _download_projector(
    repository: Repository,
    source: Source,
    counted: Sequence[RemoteFile],
    projector: RemoteFile,
    cancel: Cancel,
    progress: OnProgress,
) -> None:
    """`counted` are the model's files, which are here, and where the progress goes on from."""
    try:
        with _scratch(source, [projector], cancel) as scratch:
            downloader = Downloader(repository, scratch, cancel, progress)
            downloader.download([*counted, projector], source.folder)
    except GatedError:
        raise
    except (DownloadError, StorageError) as error:
        raise DownloadError(
            f"The model is here and can chat, but it lacks the projector to see pictures. {error}"
        ) from error


def _choose_gguf(repository: Repository, wanted: str) -> list[RemoteFile]:
    chosen = names.choose(repository.models, wanted)
    if chosen is None:
        offered = sorted({names.quantization(it) or names.stem(it) for it in repository.models})
        raise DownloadError(
            f"{repository.name} has no {wanted}.{_about_companion(repository, wanted)} "
            f"It has: {', '.join(offered)}."
        )
    shards = names.shards(chosen)
    if missing := [name for name in shards if name not in repository.files]:
        raise DownloadError(f"{repository.name} lacks the shard {missing[0]}.")
    return [repository.files[name] for name in shards]


def _about_companion(repository: Repository, wanted: str) -> str:
    """Explain why a file that the user can see in the repository was not taken, if there is one."""
    ggufs = [name for name in repository.files if name.lower().endswith(".gguf")]
    if name := names.choose(ggufs, wanted):
        kind = names.companion_kind(name) or "too small to be the model"
        return f" The file {name} is {kind}, and cannot chat alone."
    return ""


def _choose_safetensors(repository: Repository, wanted: str) -> list[RemoteFile]:
    files = repository.safetensors
    if not files:
        raise DownloadError(
            f"{repository.name} holds no model in GGUF or safetensors format."
            + _about_companion(repository, "")
        )
    if wanted.upper() not in ("", "LATEST", QUANTIZATION):
        raise DownloadError(
            f"{repository.name} has only safetensors, which Fireside converts to {QUANTIZATION}, "
            f"not {wanted}. Leave the quantization out, or look for a GGUF repository."
        )
    return files


def _download_and_convert(
    repository: Repository,
    source: Source,
    files: Sequence[RemoteFile],
    cancel: Cancel,
    progress: OnProgress,
) -> Path:
    target = _converted_path(source)
    with _scratch(source, files, cancel) as scratch:
        # The config and tokenizer come first, to refuse an unsupported model before its weights.
        small = [repository.files[name] for name in DESCRIPTION_FILES if name in repository.files]
        Downloader(repository, scratch, cancel, ignore_progress).download(small, scratch)
        try:
            converter = Converter(scratch, repository.name)
        except DownloadError:
            shutil.rmtree(scratch)
            raise
        if not is_converted(converter, target):  # Another process may have held the lock.
            headroom = round(sum(file.size for file in files) * names.CONVERTED_SHARE)
            cached = {
                it: stores.in_hugging_face_cache(repository.name, it.sha256, it.size)
                for it in files
            }
            needed = [file for file in files if not cached[file]]
            downloader = Downloader(repository, scratch, cancel, progress)
            downloader.download(needed, scratch, headroom=headroom)
            weights = [cached[file] or scratch / file.name for file in files]
            install(converter, weights, target, cancel, progress)
        owned.note_download(target, repository.licence, converter.projector_beside(target))
    return target


def _converted_path(source: Source) -> Path:
    return source.folder / f"{source.folder.name}-{QUANTIZATION}.gguf"


@contextmanager
def _scratch(
    source: Source, files: Sequence[RemoteFile], cancel: Cancel, to_follow: int = 0
) -> Iterator[Path]:
    """Yield the folder for the parts of these files, which is kept only if the work fails."""
    # It is named by content, so that parts of two commits are never mixed.
    key = hashlib.sha256("".join(file.identity for file in files).encode()).hexdigest()[:12]
    total = sum(file.size for file in files) + to_follow
    with explaining_failure(source.folder), locked(source.folder / f".{key}.lock", cancel):
        scratch = owned.scratch_for(source.folder, key, str(source), total)
        yield scratch
        shutil.rmtree(scratch)
