"""Getting a chat model out of a repository, whichever way it is stored there."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from fireside.files.disk import explaining_failure
from fireside.library import names
from fireside.library.convert.llama import DESCRIPTION_FILES, QUANTIZATION, LlamaConverter
from fireside.library.download import Downloader
from fireside.library.hub import RemoteFile, Repository
from fireside.library.source import Source
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import DownloadError
from fireside.values.events import OnProgress, ignore_progress

# Q8_0 takes 34 bytes for 32 weights; the source takes 64 or more.
_CONVERTED_SHARE = 0.54


def fetch(source: Source, cancel: Cancel, progress: OnProgress) -> Path:
    repository = Repository(source.repository)
    if models := names.models_among(repository.files):
        files, get = _choose_gguf(repository, models, source.wanted), _download
    else:
        files, get = _choose_safetensors(repository, source.wanted), _download_and_convert
    # Named for the content, so that files from before a new commit are never mixed in.
    key = hashlib.sha256("".join(file.identity for file in files).encode()).hexdigest()
    scratch = source.folder / f".partial-{key[:12]}"
    with explaining_failure(source.folder), _locked(source.folder, cancel):
        scratch.mkdir(exist_ok=True)
        path = get(repository, files, scratch, cancel, progress)
        shutil.rmtree(scratch)
    return path


def _choose_gguf(repository: Repository, models: list[str], wanted: str) -> list[RemoteFile]:
    chosen = names.choose(models, wanted)
    if chosen is None:
        offered = sorted({names.quantization(name) or names.stem(name) for name in models})
        raise DownloadError(f"{repository.name} has no {wanted}. It has: {', '.join(offered)}.")
    shards = names.shards(chosen)
    if missing := [name for name in shards if name not in repository.files]:
        raise DownloadError(f"{repository.name} lacks the shard {missing[0]}.")
    return [repository.files[name] for name in shards]


def _choose_safetensors(repository: Repository, wanted: str) -> list[RemoteFile]:
    files = [
        file
        for name, file in repository.files.items()
        if name.startswith("model") and name.endswith(".safetensors") and "/" not in name
    ]
    if not files:
        raise DownloadError(f"{repository.name} holds no model in GGUF or safetensors format.")
    if wanted.upper() not in ("", QUANTIZATION):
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
    # The small files come first, so that a refusal costs no large download.
    small = [repository.files[name] for name in DESCRIPTION_FILES if name in repository.files]
    Downloader(repository, scratch, cancel, ignore_progress).download(small, scratch)
    try:
        converter = LlamaConverter(scratch, repository.name)
    except DownloadError:
        shutil.rmtree(scratch)
        raise
    headroom = round(sum(file.size for file in files) * _CONVERTED_SHARE)
    Downloader(repository, scratch, cancel, progress).download(files, scratch, headroom=headroom)
    converted = scratch / "converted.part"
    try:
        converter.convert([scratch / file.name for file in files], converted, cancel, progress)
        converted.replace(target)
    finally:
        converted.unlink(missing_ok=True)
    return target


@contextmanager
def _locked(folder: Path, cancel: Cancel) -> Iterator[None]:
    """Wait for any other download into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    while not lock.is_locked:
        raise_if_set(cancel)
        with suppress(Timeout):
            lock.acquire(timeout=0.1)
    try:
        yield
    finally:
        lock.release()
