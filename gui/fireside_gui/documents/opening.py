"""Handing a file or a folder to the desktop, without ever starting a program."""

import sys
from pathlib import Path

from PySide6.QtCore import QProcess, QUrl
from PySide6.QtGui import QDesktopServices

# A collection may hold scripts and programs, which the desktop would run. So only these open.
_DOCUMENTS = frozenset(
    {
        *(".pdf", ".epub", ".rtf", ".html", ".htm", ".txt", ".md", ".csv", ".tsv", ".log"),
        *(".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".odt", ".ods", ".odp"),
    }
)


def may_open(file: Path) -> bool:
    """Return whether a file is a document. A link counts as what it leads to."""
    return file.resolve().suffix.lower() in _DOCUMENTS and file.is_file()


def open_file(file: Path) -> bool:
    """Open a document in the user's own program. Return whether that was possible."""
    return may_open(file) and QDesktopServices.openUrl(QUrl.fromLocalFile(file))


def show_in_folder(path: Path) -> bool:
    """Show a file or a folder in the file manager. Return whether that was possible."""
    if sys.platform == "darwin":  # To open a folder there can be to start an application.
        return QProcess.startDetached("open", ["-R", str(path)])[0]
    folder = path if path.is_dir() else path.parent
    return folder.is_dir() and QDesktopServices.openUrl(QUrl.fromLocalFile(folder))
