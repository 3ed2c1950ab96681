"""Gathering the licences of all that the bundle holds."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from bundle_contents import Entry, is_from_the_system
from bundle_embedded import embedded_texts

_ROOT = Path(__file__).resolve().parent.parent
_OURS, _ENGINE, _PYTHON, _UNKNOWN = "Fireside", "llama.cpp", "Python", "unknown"
_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")
_NOTICES = """\
Each part has a folder here, and in its embedded/ the licences of other code and fonts inside it.
FILES.txt names the part that each file and Python module comes from.
The icons are Fireside's own.

Qt and PySide6 are used unchanged under the GNU LGPL 3, as shared libraries that you may replace.
Their source, with the notices of the code that they include, is at https://download.qt.io/.
So are libheif and libde265, whose source is at https://github.com/strukturag.
Portions of this software are copyright The FreeType Project (www.freetype.org).
This software is based in part on the work of the Independent JPEG Group.
PyInstaller's licence has an exception for its loader, which leaves the bundled program free of it.
"""


def gather_licences(folder: Path, engine: Path, entries: Iterable[Entry]) -> None:
    """Fill `folder` with one folder for each part that `entries` come from, and an index."""
    installed = {each.name: each for each in metadata.distributions()}
    owners = _owners([each for each in entries if each[2] != "SYMLINK"], engine)
    index = []
    for part in sorted({*owners.values(), "pyinstaller"} - {_OURS, _UNKNOWN}, key=str.lower):
        distribution = installed.get(part)
        files = list(distribution.files or ()) if distribution else []
        texts = _own_texts(part, files, engine)
        texts |= {f"embedded/{name}": text for name, text in embedded_texts(part, files).items()}
        for name, text in texts.items():
            (folder / part / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / part / name).write_bytes(text)
        about = f" {distribution.version}: {_licence_name(distribution)}" if distribution else ""
        index.append(part + about)
    (folder / "README.txt").write_text("\n".join([_NOTICES, *index, ""]), "utf-8")
    lines = (f"{place}\t{part}\n" for place, part in sorted(owners.items()))
    (folder / "FILES.txt").write_text("".join(lines), "utf-8")


def _owners(entries: list[Entry], engine: Path) -> dict[str, str]:
    """Return for each place in the bundle the part that it comes from."""
    packaged = {
        os.path.normpath(str(file.locate())): name
        for each in metadata.distributions()
        if (name := each.name) != "fireside"
        for file in each.files or ()
    }

    def owner(entry: Entry) -> str:
        source = Path(os.path.normpath(entry[1]))
        if source.is_relative_to(engine):
            return _ENGINE
        if part := packaged.get(str(source)):
            return part
        if is_from_the_system(entry) and entry[2] == "BINARY":
            return _debian_package(source)
        if source.name == "base_library.zip":
            return _PYTHON
        if source.is_relative_to(_ROOT) or "fireside" in source.parent.name:
            return _OURS
        return _PYTHON if source.is_relative_to(sys.base_prefix) else _UNKNOWN

    # A namespace package has no file, and "-" for its source.
    return {each[0]: owner(each) for each in entries if each[1] not in ("-", None)}


def _debian_package(library: Path) -> str:
    if not shutil.which("dpkg-query"):
        return _UNKNOWN
    command = ["dpkg-query", "-S", f"*/{library.resolve().name}"]
    return subprocess.run(command, capture_output=True, text=True).stdout.split(":")[0] or _UNKNOWN


def _own_texts(part: str, files: list[metadata.PackagePath], engine: Path) -> dict[str, bytes]:
    if part == _ENGINE:
        return {"LICENSE": (engine / "LICENSE").read_bytes()}
    if part == _PYTHON:
        homes = (sysconfig.get_path("stdlib"), sys.base_prefix)
        path = next(path for home in homes if (path := Path(home, "LICENSE.txt")).exists())
        return {path.name: path.read_bytes()}
    if files:
        return {
            "/".join(each.parts[1:]): each.read_binary()
            for each in files
            if _LICENCE_FILE.search(str(each)) and each.suffix not in (".py", ".pyc")
        }
    # Debian's file only points to the licences that many packages share.
    notice = Path("/usr/share/doc", part, "copyright")
    shared = map(Path, _COMMON_LICENCE.findall(notice.read_text("utf-8")))
    return {each.name: each.read_bytes() for each in (notice, *filter(Path.exists, shared))}


def _licence_name(distribution: metadata.Distribution) -> str:
    about = distribution.metadata
    classified = [
        each.rpartition(" :: ")[2]
        for each in about.get_all("Classifier") or ()
        if each.startswith("License ::")
    ]
    stated = about.get_all("License-Expression") or classified or about.get_all("License") or []
    return ", ".join(each.splitlines()[0] for each in stated if each) or "see its folder"
