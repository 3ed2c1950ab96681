"""Bringing a store up to date with its folder."""

import os
from collections.abc import Callable
from pathlib import Path

from fireside.documents.passages import split
from fireside.documents.scan import Scan, scan
from fireside.documents.store import Store
from fireside.readers.read import read_file
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError
from fireside.values.events import Progress


def update_store(
    store: Store, folder: Path, cancel: Cancel, progress: Callable[[Progress], object]
) -> bool:
    """Index new and changed files, drop those that are gone, and return whether there were any.

    Files are committed as they are read, so a kill loses little, and a search finds them at once.
    """
    found = scan(folder, cancel)
    known = {
        os.fsdecode(path): stamp for path, stamp in store.rows("SELECT path, stamp FROM files")
    }
    if known and not found.stamps and store.fact("device") != found.device:
        raise InputError(f"The drive that holds {folder} seems to be unplugged.")
    has_changed = _drop_and_skip(store, found, known, cancel)
    unread = [path for path, stamp in found.stamps.items() if known.get(path) != stamp]
    total = len(found.stamps)
    if unread:
        with store.writing(cancel):
            store.set_fact("is_complete", False)
    for done, path in enumerate(unread, total - len(unread)):
        progress(Progress("index", done, total))
        try:
            spans, problem = list(split(read_file(folder / path, cancel))), ""
        except InputError as error:
            spans, problem = [], str(error)
        with store.writing(cancel):
            if path in known:
                store.delete_file(path)
            store.add_file(path, found.stamps[path], spans, cancel, problem)
    if not store.fact("is_complete"):
        with store.writing(cancel):
            store.rows("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)")
            store.set_fact("is_complete", True)
    progress(Progress("index", total, total))
    return has_changed or bool(unread)


def _drop_and_skip(store: Store, found: Scan, known: dict[str, str], cancel: Cancel) -> bool:
    """Apply what needs no reading. A skipped file's reason is its stamp."""
    skipped = {path: why for path, why in found.skipped.items() if known.get(path) != why}
    unreadable = tuple(found.unreadable)
    gone = [
        path
        for path in known
        if path in skipped
        or not (path in found.stamps or path in found.skipped or path.startswith(unreadable))
    ]
    if not gone and not skipped and store.fact("device") == found.device:
        return False
    with store.writing(cancel):
        for path in gone:
            store.delete_file(path)
        for path, why in skipped.items():
            store.add_file(path, why, (), cancel, why)
        store.set_fact("device", found.device)
        store.set_fact("is_complete", False)
    return True
