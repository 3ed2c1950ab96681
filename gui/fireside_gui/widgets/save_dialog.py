"""Asking where to save something. Each dialog opens in the folder that was chosen last."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

_last_folder: Path | None = None


def ask_where_to_save(parent: QWidget, title: str, name: str, kinds: str = "") -> Path | None:
    """Suggest a file's name. One that is typed without a suffix gets the suggestion's."""
    path = _folder() / name
    while typed := QFileDialog.getSaveFileName(parent, title, str(path), kinds)[0]:
        path = Path(typed if Path(typed).suffix else typed + Path(name).suffix)
        _remember(path.parent)
        if path == Path(typed) or not path.exists():
            return path
        # The dialog has not asked about replacing that file, so it opens again on it.
    return None


def ask_for_folder_to_save_in(parent: QWidget, title: str) -> Path | None:
    if name := QFileDialog.getExistingDirectory(parent, title, str(_folder())):
        _remember(Path(name))
        return Path(name)
    return None


def _folder() -> Path:
    return _last_folder if _last_folder and _last_folder.is_dir() else Path.home()


def _remember(folder: Path) -> None:
    global _last_folder
    _last_folder = folder
