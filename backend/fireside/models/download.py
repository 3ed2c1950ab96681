"""Resumable downloads. A file gets its final name only once it is complete and verified."""

import functools
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from filelock import FileLock, Timeout

from fireside.files.disk import rename, require_space
from fireside.files.space import evicting_when_full
from fireside.models.repository import RemoteFile, Repository
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import DownloadError
from fireside.values.events import OnProgress, Progress

_MAX_FAILURES = 6  # Attempts in a row that bring no bytes: about half a minute with pauses.
_PAUSE_SECONDS = 0.5
_REPORT_SECONDS = 0.05
_READ_SIZE = 1 << 22


class Downloader:
    """Downloads files of one repository, retrying and reporting progress."""

    def __init__(
        self, repository: Repository, scratch: Path, cancel: Cancel, progress: OnProgress
    ) -> None:
        """Unfinished files stay in `scratch`, under names that no model has."""
        self._repository = repository
        self._scratch = scratch
        self._cancel = cancel
        self._progress = progress
        self._reported = 0.0

    def download(
        self, files: Sequence[RemoteFile], folder: Path, *, headroom: int = 0, to_follow: int = 0
    ) -> None:
        """Put `files` into `folder`, if the disk has room for them and `headroom` more bytes.

        `to_follow` is the size of a later download, which the room and the progress include.
        """
        evicting_when_full(
            self._scratch, lambda: self._download(files, folder, headroom, to_follow)
        )

    def _download(
        self, files: Sequence[RemoteFile], folder: Path, headroom: int, to_follow: int
    ) -> None:
        total = sum(file.size for file in files) + to_follow
        missing = [file for file in files if not is_downloaded(file, folder)]
        done = total - to_follow - sum(file.size for file in missing)
        begun = sum(_size(self._partial(file)) for file in missing)
        require_space(self._scratch, total - done - begun + headroom)
        for file in missing:
            self._transfer(file, functools.partial(self._report, total, done))
            done += file.size
        for file in reversed(missing):  # Listings look for the first shard, so it goes last.
            file.within(folder).parent.mkdir(parents=True, exist_ok=True)
            rename(self._partial(file), file.within(folder))

    def _transfer(self, file: RemoteFile, report: Callable[[int], None]) -> None:
        partial = _PartialFile(self._partial(file), file, self._cancel)
        hub, failures = self._repository.hub, 0
        with hub.explaining_failure(self._repository.name):
            while (size_before := partial.size) < file.size:
                try:
                    hub.within_rate_limit(lambda: self._receive(file, partial, report))
                except httpx2.TransportError:
                    failures = 0 if partial.size > size_before else failures + 1
                    if failures == _MAX_FAILURES:
                        raise
                    hub.pause(_PAUSE_SECONDS * 2**failures if failures else 0)
        partial.verify()

    def _receive(
        self, file: RemoteFile, partial: "_PartialFile", report: Callable[[int], None]
    ) -> None:
        raise_if_set(self._cancel)
        report(partial.size)
        address = self._repository.address_of(file)
        with self._repository.hub.reading(address, partial.size) as (start, chunks):
            if start < partial.size:
                partial.discard()
            with partial.path.open("ab") as output:
                for chunk in chunks:
                    output.write(chunk)
                    partial.add(chunk)
                    report(partial.size)
                    raise_if_set(self._cancel)
        if partial.size < file.size:
            raise httpx2.ReadError("the connection closed early")

    def _report(self, total: int, in_earlier_files: int, in_this_file: int) -> None:
        now, done = time.monotonic(), in_earlier_files + in_this_file
        if done == total or now - self._reported >= _REPORT_SECONDS:
            self._reported = now
            self._progress(Progress("download", done, total))

    def _partial(self, file: RemoteFile) -> Path:
        key = hashlib.sha256(f"{file.name} {file.identity}".encode()).hexdigest()
        return self._scratch / f"{key[:16]}.part"


class _PartialFile:
    """The size and hash of what has arrived so far."""

    def __init__(self, path: Path, remote: RemoteFile, cancel: Cancel) -> None:
        self.path = path
        self.size = 0
        self._remote = remote
        self._hash = hashlib.sha256()
        path.touch()
        with path.open("rb") as earlier:
            while chunk := earlier.read(_READ_SIZE):
                raise_if_set(cancel)
                self.add(chunk)

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._hash.update(chunk)

    def discard(self) -> None:
        self.path.unlink()
        self.size, self._hash = 0, hashlib.sha256()

    def verify(self) -> None:
        remote = self._remote
        if self.size != remote.size or remote.sha256 not in (None, self._hash.hexdigest()):
            self.discard()
            raise DownloadError(f"{remote.name} arrived damaged: its checksum is wrong. Try again.")


def is_downloaded(file: RemoteFile, folder: Path) -> bool:
    return _size(file.within(folder)) == file.size


@contextmanager
def locked(path: Path, cancel: Cancel) -> Iterator[None]:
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


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
