"""Listing the files of a collection's folder, without leaving it."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from fireside.files.paths import data_folder
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError

_TOOLS_FOLDERS = {"CVS", "_darcs", "__pycache__", "node_modules", "site-packages"}


@dataclass
class Scan:
    """What is in a folder. Paths are relative, with forward slashes, and a folder's ends in one."""

    device: str
    stamps: dict[str, str] = field(default_factory=dict)
    """For each file to read, a text that changes whenever the file does."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each other file or folder is left out."""
    unreadable: list[str] = field(default_factory=list)
    """The skipped folders whose files may well be there still."""

    def may_hold(self, path: str) -> bool:
        """Return whether something was seen, or is in a folder that could not be looked into."""
        return (
            path in self.stamps or path in self.skipped or path.startswith(tuple(self.unreadable))
        )


def scan(folder: Path, cancel: Cancel) -> Scan:
    """List a folder and those in it. It is an `InputError` if the folder itself cannot be read."""
    root, own = folder.resolve(), data_folder().resolve()
    found, waiting = Scan(""), [""]
    while waiting:
        raise_if_set(cancel)
        parent = waiting.pop()
        try:
            found.device = found.device or str(root.stat().st_dev)
            with os.scandir(root / parent) as entries:
                listed = sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            if not parent:
                raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
            found.skipped[parent] = f"Cannot read this folder: {error.strerror}."
            found.unreadable.append(parent)
            continue
        for entry in listed:
            path = parent + entry.name
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError as error:
                found.skipped[path] = f"Cannot read it: {error.strerror}."
                continue
            path += "/" * stat.S_ISDIR(status.st_mode)
            if reason := _reason_to_skip(entry, status, root, own):
                found.skipped[path] = reason
            elif path.endswith("/"):
                waiting.append(path)
            else:
                found.stamps[path] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return found


def _reason_to_skip(entry: os.DirEntry[str], status: os.stat_result, root: Path, own: Path) -> str:
    if _is_hidden(entry.name, status):
        return "It is hidden."
    is_folder = stat.S_ISDIR(status.st_mode)
    # A junction on Windows is a link that passes for a folder.
    if is_folder or stat.S_ISLNK(status.st_mode):
        target = Path(os.path.realpath(entry.path))
        if not os.path.exists(target):
            return "It is a link that leads nowhere."
        if not target.is_relative_to(root):
            return "It is a link that leads out of the folder."
        if not is_folder or target != Path(entry.path):
            return "It is a link to something else in the folder."
        if target == own:
            return "It is Fireside’s own folder."
        return "It is a programming tool’s folder." if entry.name in _TOOLS_FOLDERS else ""
    return "" if stat.S_ISREG(status.st_mode) else "It is not a regular file."


def _is_hidden(name: str, status: os.stat_result) -> bool:
    return bool(
        name.startswith((".", "~$"))  # The second is Office's mark on a file that it has open.
        or getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
        or getattr(status, "st_flags", 0) & stat.UF_HIDDEN
    )
