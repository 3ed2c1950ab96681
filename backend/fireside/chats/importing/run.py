"""Importing a file, an archive or a folder."""

import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from fireside.chats.database import DamagedError, Database
from fireside.chats.importing import jan
from fireside.chats.importing.foreign import BrokenError, Tree
from fireside.chats.importing.json_items import LARGEST_FILE
from fireside.chats.importing.merge import merge
from fireside.chats.importing.recognise import UnreadChat, entries, is_own_file
from fireside.chats.importing.renamed import RenamedChats
from fireside.chats.importing.report import NoChatsError, Report
from fireside.chats.importing.surroundings import UNREADABLE, File
from fireside.chats.writer import ChatWriter
from fireside.files.paths import data_folder
from fireside.files.space import evicting_when_full
from fireside.files.walk import files_under
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import CancelledError, InputError, StorageError
from fireside.values.events import OnProgress, Progress
from fireside.values.wording import size

_SUFFIXES = (".json", ".jsonl", ".chat")
_REPORT_SECONDS = 0.1
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class Import:
    """Reads chats into a database, each in a transaction of its own, and fills in a `Report`."""

    def __init__(
        self, database: Database, report: Report, cancel: Cancel, progress: OnProgress
    ) -> None:
        self._report = report
        self._database, self._cancel, self._progress = database, cancel, progress
        self._reported = 0.0

    def take(self, path: Path) -> None:
        """Import a file, a zip or a folder. Cancelling is no error: the report says so."""
        try:
            with ExitStack() as archives:
                self._take_all(path, list(self._files(path, archives)))
        except CancelledError:
            self._report.was_stopped = True

    def _take_all(self, path: Path, files: list[tuple[File, int]]) -> None:
        total, done, found = sum(length for _, length in files), 0, 0
        self._progress(Progress("import", 0, total))
        renamed = RenamedChats(self._database)
        for file, length in files:
            try:
                if length > LARGEST_FILE and not is_own_file(file):
                    raise InputError(f"{file.name} is over the limit of {size(LARGEST_FILE)}.")
                warn = self._report.warnings.append
                for entry in entries(file, self._cancel, warn, self._add_folders):
                    raise_if_set(self._cancel)
                    found += 1
                    self._take_one(entry, renamed)
                    self._report_progress(done + round(length * entry.share), total)
            except (*UNREADABLE, InputError) as error:
                failure = error if isinstance(error, InputError) else _unreadable(file, error)
                if len(files) == 1:
                    raise failure from None
                found += 1
                self._report.warnings.append(str(failure))
            done += length
        for name, tree in renamed.held_back:
            raise_if_set(self._cancel)
            with self._skipping(name):
                self._save(name, renamed.identified(tree))
        if not found:
            raise NoChatsError(path)
        self._progress(Progress("import", total, total))

    def _take_one(self, entry: UnreadChat, renamed: RenamedChats) -> None:
        with self._skipping(entry.name):
            tree = entry.read()
            if not tree.nodes and tree.record.draft.is_blank:
                self._report.left_out += tree.left_out
            elif not renamed.hold_back(entry.name, tree):
                self._save(entry.name, tree)

    def _save(self, name: str, tree: Tree) -> None:
        outcome = evicting_when_full(data_folder(), lambda: merge(self._database, tree))
        self._report.outcomes[outcome] += 1
        if outcome != "known":
            self._report.left_out += tree.left_out
            self._report.warnings += [f"In {name}: {it}" for it in dict.fromkeys(tree.problems)]

    def _add_folders(self, names: list[str]) -> None:
        with self._database.transaction():
            for name in names:
                ChatWriter(self._database).filing.add_folder(name)

    @contextmanager
    def _skipping(self, name: str) -> Iterator[None]:
        """Turn what is wrong with one chat into a warning."""
        try:
            yield
        except BrokenError as error:
            self._report.warnings.append(f"Skipped {name}: {error}.")
        except msgspec.ValidationError as error:
            self._report.warnings.append(f"Skipped {name}: it is damaged ({error}).")
        except _MALFORMED:
            self._report.warnings.append(f"Skipped {name}: it is damaged.")
        except StorageError as error:
            if not isinstance(error.__cause__, (*_MALFORMED, DamagedError)):
                raise
            self._report.warnings.append(f"Skipped {name}: its copy here is damaged.")

    def _files(self, path: Path, archives: ExitStack) -> Iterator[tuple[File, int]]:
        if path.name == jan.THREAD and path.with_name(jan.MESSAGES).exists():
            path = path.with_name(jan.MESSAGES)
        try:
            if path.is_dir():
                for each in files_under(path, self._cancel):
                    if each.suffix.lower() in _SUFFIXES and each.is_file():
                        yield each, each.stat().st_size
                    elif (
                        each.suffix.lower() == ".zip"
                        and each.is_file()
                        and zipfile.is_zipfile(each)
                    ):
                        yield from self._files(each, archives)
            elif _is_archive(path):
                yield from _members(archives.enter_context(zipfile.ZipFile(path)))
            else:
                yield path, path.stat().st_size
        except UNREADABLE as error:
            raise _unreadable(path, error) from error

    def _report_progress(self, done: int, total: int) -> None:
        if done < total and (now := time.monotonic()) - self._reported >= _REPORT_SECONDS:
            self._reported = now
            self._progress(Progress("import", done, total))


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[File, int]]:
    # Before Python 3.11.10, `zipfile.Path` never stops looking for such a name's top folder.
    if any(name.startswith("//") for name in archive.namelist()):
        raise zipfile.BadZipFile
    root = zipfile.Path(archive)
    for member in archive.infolist():
        file = root / member.filename
        if file.name.lower().endswith(_SUFFIXES) and not file.name.startswith("."):
            yield file, member.file_size


def _unreadable(file: File, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or "the archive is damaged, cut off or locked"
    return InputError(f"Cannot read {file.name}: {cause}.")
