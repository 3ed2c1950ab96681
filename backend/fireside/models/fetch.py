"""Downloading a repository's GGUF model, or converting its safetensors to one."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from fireside.files.disk import explaining_failure, rename
from fireside.models import listing, names, owned, stores
from fireside.models.convert.converter import DESCRIPTION_FILES, QUANTIZATION, Converter
from fireside.models.download import Downloader
from fireside.models.hub import Hub
from fireside.models.repository import RemoteFile, Repository
from fireside.models.source import Source
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import DownloadError
from fireside.values.events import OnProgress, ignore_progress


def fetch(source: Source, cancel: Cancel, progress: OnProgress) -> Path:
    """Download, and if need be convert, the model that `source` names. Return its path."""
    repository = Repository(source.repository, Hub(cancel, progress))
    if repository.models:
        files, get = _choose_gguf(repository, source.wanted), _download
    else:
        files, get = _choose_safetensors(repository, source.wanted), _download_and_convert
    total = sum(file.size for file in files)
    for model in listing.scan(cancel):  # Ollama and Jan do not keep a file's name.
        is_same = (model.repository.lower(), model.size) == (
            repository.name.lower(),
            total,
        )
        if is_same and model.is_usable and model.source in ("Ollama", "Jan"):
            return model.path
    # The scratch folder is named by content, so that parts of two commits are never mixed.
    key = hashlib.sha256("".join(file.identity for file in files).encode()).hexdigest()[:12]
    with explaining_failure(source.folder), _locked(source.folder / f".{key}.lock", cancel):
        scratch = owned.scratch_for(source.folder, key, str(source), total)
        path = get(repository, files, scratch, cancel, progress)
        owned.note_download(path, repository.licence)
        shutil.rmtree(scratch)
    return path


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


def _download(
    repository: Repository,
    files: Sequence[RemoteFile],
    scratch: Path,
    cancel: Cancel,
    progress: OnProgress,
) -> Path:
    Downloader(repository, scratch, cancel, progress).download(files, scratch.parent)
    return scratch.parent / files[0].name


def _download_and_convert(
    repository: Repository,
    files: Sequence[RemoteFile],
    scratch: Path,
    cancel: Cancel,
    progress: OnProgress,
) -> Path:
    target = scratch.parent / f"{scratch.parent.name}-{QUANTIZATION}.gguf"
    if target.exists():  # Another process held the lock, and did the work.
        return target
    # The config and tokenizer come first, to refuse an unsupported model before its weights come.
    small = [repository.files[name] for name in DESCRIPTION_FILES if name in repository.files]
    Downloader(repository, scratch, cancel, ignore_progress).download(small, scratch)
    try:
        converter = Converter(scratch, repository.name)
    except DownloadError:
        shutil.rmtree(scratch)
        raise
    headroom = round(sum(file.size for file in files) * names.CONVERTED_SHARE)
    cached = {it: stores.in_hugging_face_cache(repository.name, it.sha256, it.size) for it in files}
    needed = [file for file in files if not cached[file]]
    Downloader(repository, scratch, cancel, progress).download(needed, scratch, headroom=headroom)
    weights = [cached[file] or scratch / file.name for file in files]
    with TemporaryDirectory(dir=scratch) as folder:
        converted = converter.convert(
            weights, Path(folder, f"{target.name}.part"), cancel, progress
        )
        for part in reversed(converted):  # The model comes last, so it never lacks its projector.
            rename(part, target.with_name(part.stem))
    return target


@contextmanager
def _locked(path: Path, cancel: Cancel) -> Iterator[None]:
    """Wait for any other download of the same files."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    while not lock.is_locked:
        raise_if_set(cancel)
        with suppress(Timeout):
            lock.acquire(timeout=0.1)
    try:
        yield
    finally:
        lock.release()
