"""Fireside's entry in the desktop's menu of applications."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from string import Template

import platformdirs

from fireside.files.bundled import read_bundled
from fireside.files.disk import explaining_failure
from fireside.values.errors import StorageError

APP_ID = "app.fireside.Fireside"
_MAKE_LINK = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK);"
    "$link.TargetPath = $env:PROGRAM; $link.Arguments = $env:ARGUMENTS; $link.Save()"
)


def freedesktop_files(command: Sequence[str]) -> dict[str, str]:
    """Return the entry, its icon and the GGUF type, by their paths under a `share` folder."""
    entry = Template(read_bundled("desktop", "fireside.desktop"))
    return {
        "applications/fireside.desktop": entry.substitute(command=" ".join(map(_quoted, command))),
        "icons/hicolor/scalable/apps/fireside.svg": read_bundled("desktop", "fireside.svg"),
        "mime/packages/fireside.xml": read_bundled("desktop", "gguf.xml"),
    }


def add() -> Path:
    """Add an entry for this user that starts this installation, and return its path."""
    entry, command = _entry(), _command()
    with explaining_failure(entry):
        if sys.platform == "win32":
            _write_link(entry, command)
        elif sys.platform == "darwin":
            _write_app(entry, command)
        else:
            write_files(_share(), freedesktop_files(command))
            _refresh_databases()
    return entry


def remove() -> Path | None:
    """Remove this user's entry. Return its path, or `None` if there was none."""
    entry = _entry()
    if not entry.exists():
        return None
    with explaining_failure(entry):
        if sys.platform == "win32":
            entry.unlink()
        elif sys.platform == "darwin":
            _require_own(entry)
            shutil.rmtree(entry)
        else:
            for name in freedesktop_files([]):
                (_share() / name).unlink(missing_ok=True)
            _refresh_databases()
    return entry


def write_files(folder: Path, files: dict[str, str]) -> None:
    """Write each text to its relative path under `folder`."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8", "surrogateescape")


def _entry() -> Path:
    if sys.platform == "win32":
        return Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/Fireside.lnk")
    if sys.platform == "darwin":
        return Path.home() / "Applications" / "Fireside.app"
    return _share() / "applications" / "fireside.desktop"


def _command() -> list[str]:
    is_bundle, program = getattr(sys, "frozen", False), Path(sys.executable)
    if sys.platform == "win32":  # These two open no console.
        program = program.with_name("Fireside.exe" if is_bundle else "pythonw.exe")
    return [str(program)] if is_bundle else [str(program), "-P", "-m", "fireside_gui"]


def _share() -> Path:
    return platformdirs.user_data_path()


def _quoted(argument: str) -> str:
    """Quote for `Exec`, and then escape that as any value of a desktop entry."""
    if not re.fullmatch(r"[\w/.+-]+", argument):
        argument = '"' + re.sub(r'["`$\\]', r"\\\g<0>", argument) + '"'
    return argument.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%")


def _refresh_databases() -> None:
    for tool, folder in (
        ("update-mime-database", "mime"),
        ("update-desktop-database", "applications"),
    ):
        if shutil.which(tool):
            subprocess.run([tool, _share() / folder], capture_output=True, check=False)


def _write_app(app: Path, command: list[str]) -> None:
    if app.exists():
        _require_own(app)
    about = {"CFBundleExecutable": "start", "CFBundleIdentifier": f"{APP_ID}.entry"}
    files = {
        "Info.plist": plistlib.dumps(about | {"CFBundlePackageType": "APPL"}).decode(),
        "MacOS/start": f"#!/bin/sh\nexec {shlex.join(command)}\n",
    }
    write_files(app / "Contents", files)
    (app / "Contents/MacOS/start").chmod(0o755)


def _require_own(app: Path) -> None:
    if not (app / "Contents/MacOS/start").exists():
        raise StorageError(f"{app} is a whole application, and was left as it is.")


def _write_link(link: Path, command: list[str]) -> None:
    # Passed as variables, so that no path is read as PowerShell.
    values = {"LINK": str(link), "PROGRAM": command[0], "ARGUMENTS": " ".join(command[1:])}
    script = ["powershell", "-NoProfile", "-Command", _MAKE_LINK]
    result = subprocess.run(script, env=os.environ | values, capture_output=True, check=False)
    if result.returncode:
        raise StorageError(f"Cannot write to {link}: {result.stderr.decode(errors='replace')}")
