"""Bringing a store up to date with its folder."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from fireside.documents.passages import Span, split
from fireside.documents.scan import Scan, scan
from fireside.documents.store import Store
from fireside.readers.read import FileReader
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError
from fireside.values.events import OnProgress, Progress

_COMMIT_SECONDS = 0.25
_UNOPENED = ""  # The stamp of a file to try again, since another program may only have it locked.


class _File(NamedTuple):
    path: str
    stamp: str
    spans: list[Span]
    problem: str


def update_store(store: Store, folder: Path, cancel: Cancel, progress: OnProgress) -> bool:
    """Index new and changed files, drop those that are gone, and return whether there were any.

    Files are committed as they are read, so a kill loses little, and a search finds them at once.
    """
    found = scan(folder, cancel)
    rows = store.rows("SELECT path, stamp FROM files")
    known = {os.fsdecode(path): stamp for path, stamp in rows}
    # Where a drive was mounted, an empty folder of another device may remain.
    if known and not found.stamps and store.fact("device") != found.device:
        raise InputError(f"The drive that holds {folder} seems to be unplugged.")
    gone = [path for path in known if not found.may_hold(path)]
    skipped = [
        _File(path, why, [], why) for path, why in found.skipped.items() if known.get(path) != why
    ]
    unread = [
        path
        for path, stamp in found.stamps.items()
        if known.get(path) != stamp and (known.get(path) != _UNOPENED or _opens(folder / path))
    ]
    if has_changed := bool(gone or skipped or unread):
        with store.writing(cancel):
            store.set_fact("is_complete", False)
            store.set_fact("device", found.device)
            if gone:
                store.set_fact("has_deleted_terms", True)
            for path in gone:
                store.delete_file(path, cancel)
        _commit(store, skipped, cancel)
        _read_files(store, folder, found, unread, cancel, progress)
    if not store.fact("is_complete") or store.fact("device") != found.device:
        with store.writing(cancel):
            store.rows("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)")
            store.set_fact("is_complete", True)
            store.set_fact("device", found.device)
    if store.fact("has_deleted_terms"):
        with store.writing(cancel):
            store.erase_deleted_terms()
            store.set_fact("has_deleted_terms", False)
    progress(Progress("index", len(found.stamps), len(found.stamps)))
    return has_changed


def _read_files(
    store: Store, folder: Path, found: Scan, paths: list[str], cancel: Cancel, progress: OnProgress
) -> None:
    total, files, commit_at = len(found.stamps), [], 0.0
    with closing(FileReader(is_background=True)) as reader:
        for done, path in enumerate(paths, total - len(paths)):
            progress(Progress("index", done, total))
            files.append(_read_file(reader, folder, path, found.stamps[path], cancel))
            if time.monotonic() >= commit_at:
                _commit(store, files, cancel)
                files, commit_at = [], time.monotonic() + _COMMIT_SECONDS
    _commit(store, files, cancel)


def _read_file(reader: FileReader, folder: Path, path: str, stamp: str, cancel: Cancel) -> _File:
    try:
        return _File(path, stamp, list(split(reader.read(folder / path, cancel))), "")
    except InputError as error:
        if not os.path.isdir(folder):
            raise InputError(f"The folder {folder} went away while it was read.") from error
        return _File(path, stamp if _opens(folder / path) else _UNOPENED, [], str(error))


def _opens(path: Path) -> bool:
    with suppress(OSError), path.open("rb"):
        return True
    return False


def _commit(store: Store, files: list[_File], cancel: Cancel) -> None:
    with store.writing(cancel):
        for file in files:
            store.delete_file(file.path, cancel)
        for file in files:
            store.add_file(file.path, file.stamp, file.spans, cancel, file.problem)
