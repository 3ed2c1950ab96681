"""Gathering the licences of all that the bundle holds."""

import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from bundle_contents import Entry, distributions, is_from_the_system

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_NOTICES = """\
Qt and PySide6 are used unchanged under the GNU LGPL 3, as shared libraries that you may replace.
Their source, with the notices of the code that they include, is at https://download.qt.io/.
PyInstaller's licence has an exception for its loader, which leaves the bundled program free of it.

These come inside packages that carry no licence file for them:
ICU, with Qt: Unicode License, https://www.unicode.org/license.txt
latex2mathml: MIT; its unimathsymbols.txt: LaTeX Project Public License 1.3, as its header says
STIX Two Math, with ziamath: SIL Open Font License 1.1, as the font file says
DejaVu Sans, with ziafont: Bitstream Vera licence, whose text is in the font file
"""


def gather_licences(folder: Path, engine: Path, binaries: Iterable[Entry]) -> None:
    """Fill `folder` with one folder for each component, and an index."""
    index = []
    for each in [*distributions(), metadata.distribution("pyinstaller")]:
        if each.name != "fireside":
            files = (it for it in each.files or () if _LICENCE_FILE.search(str(it)))
            for file in (it for it in files if it.suffix not in (".py", ".pyc")):
                _copy(Path(file.locate()), folder.joinpath(each.name, *file.parts[1:]))
            index.append(f"{each.name} {each.version}: {_licence_name(each)}")
    _copy(engine / "LICENSE", folder / "llama.cpp" / "LICENSE")
    homes = (sysconfig.get_path("stdlib"), sys.base_prefix)
    python = next(path for home in homes if (path := Path(home, "LICENSE.txt")).exists())
    _copy(python, folder / "Python" / python.name)
    index += ["llama.cpp: MIT", f"Python {sys.version.split()[0]}: PSF-2.0"]
    for package in _debian_packages(binaries):
        _copy(Path("/usr/share/doc", package, "copyright"), folder / package / "copyright")
        index.append(f"{package}: see its folder")
    (folder / "Qt").mkdir()
    for name in ("LGPL-3", "GPL-3"):
        (folder / "Qt" / name).write_bytes(_gnu_licence(name))
    lines = sorted(index, key=str.lower)
    (folder / "README.txt").write_text("\n".join([*lines, "", _NOTICES]), "utf-8")


def _licence_name(distribution: metadata.Distribution) -> str:
    about = distribution.metadata
    classified = [
        each.rpartition(" :: ")[2]
        for each in about.get_all("Classifier") or ()
        if each.startswith("License ::")
    ]
    stated = about.get_all("License-Expression") or classified or about.get_all("License") or []
    return ", ".join(each.splitlines()[0] for each in stated if each) or "see its folder"


def _debian_packages(binaries: Iterable[Entry]) -> set[str]:
    patterns = [
        f"*/{Path(each[1]).resolve().name}" for each in binaries if is_from_the_system(each)
    ]
    if not patterns or not shutil.which("dpkg-query"):
        return set()
    owners = subprocess.run(["dpkg-query", "-S", *patterns], capture_output=True, text=True)
    return {line.partition(":")[0] for line in owners.stdout.splitlines()}


def _gnu_licence(name: str) -> bytes:
    """Qt's wheels hold no licence text."""
    if (local := Path("/usr/share/common-licenses", name)).exists():
        return local.read_bytes()
    with urllib.request.urlopen(f"https://www.gnu.org/licenses/{name.lower()}.0.txt") as answer:
        return bytes(answer.read())


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
