"""What goes into the bundle, and what stays out."""

import re
import sys
from importlib import metadata
from pathlib import Path, PurePath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PyInstaller.depend.bindepend import binary_dependency_analysis

Entry = tuple[str, str, str]
"""As PyInstaller lists a file: its place in the bundle, its source and its kind."""

NEEDLESS_HOOKS = ("pyi_rth_pyside6", "pyi_rth_multiprocessing")
# Installed with our libraries, and never used: Xet transfers, and what only gguf's tools need.
_UNUSED = {"hf-xet", "requests", "fsspec"}
_UNUSED_MODULES = (
    "tkinter", "pydoc_data", "PySide6.QtNetwork", "PySide6.QtDBus", "PySide6.QtOpenGL",
    "lxml.objectify", "lxml.isoschematron", "yaml._yaml",
    "PIL._imagingft", "PIL._imagingtk", "PIL.ImageTk", "PIL.ImageQt",
)  # fmt: skip
_UNUSED_QT = re.compile(
    r"/translations/|/plugins/(iconengines|generic|egldevice\w+|xcbglintegrations|tls"
    r"|networkinformation|wayland-graphics[\w-]+)/|q(eglfs|linuxfb|minimal\w*|vnc|vkkhrdisplay)\."
    r"|/plugins/imageformats/(?!(lib)?qjpeg\.)"  # The window shows only JPEG, and the built-in PNG.
    r"|(?i:virtualkeyboard)|Qt6?(Qml|Quick|Pdf|Network|OpenGL|EglF[Ss])|opengl32sw"
)
# Of Linux's own libraries, only those that a desktop may lack. A copy of any other would be
# older than the drivers and themes that are loaded beside it, and break them.
_CARRIED = re.compile(r"lib(python|gomp|ssl|crypto|sqlite3|ffi|bz2|lzma|xkbcommon|xcb-(?!glx))")
_ENGINE_FILE = re.compile(r"(lib)?(llama|ggml|mtmd)[\w-]*(\.\d+)?\.(so(\.\d+)?|dylib|dll)")


def distributions() -> list[metadata.Distribution]:
    """Return Fireside and all that it needs at run time."""
    found: dict[str, metadata.Distribution] = {}
    wanted = ["fireside"]
    while wanted:
        name = canonicalize_name(wanted.pop())
        if name not in found and name not in _UNUSED:
            found[name] = metadata.distribution(name)
            needs = map(Requirement, found[name].requires or ())
            wanted += (
                it.name for it in needs if not it.marker or it.marker.evaluate({"extra": ""})
            )
    return list(found.values())


def excluded_modules() -> list[str]:
    """Return the tools that share the environment, which an optional import would drag in."""
    needed = {canonicalize_name(each.name) for each in distributions()}
    foreign = (
        module
        for module, owners in metadata.packages_distributions().items()
        if module.isidentifier() and needed.isdisjoint(map(canonicalize_name, owners))
    )
    return [*foreign, *_UNUSED_MODULES]


def compiled_helpers() -> list[str]:
    """Return the modules that hold the code of packages compiled with mypyc."""
    files = (file for each in distributions() for file in each.files or ())
    return [
        it.as_posix().partition(".")[0].replace("/", ".") for it in files if "__mypyc." in it.name
    ]


def engine_files(folder: Path) -> list[Entry]:
    """Return the portable engine's libraries, and the runtimes that they need.

    A wheel holds a copy of each under every name. The loader would take those for different
    libraries, so all but one become links again.
    """
    entries: list[Entry] = []
    originals: dict[bytes, str] = {}
    for path in sorted(folder.iterdir()):
        if _ENGINE_FILE.fullmatch(path.name):
            original = originals.setdefault(path.read_bytes(), path.name)
            source = (str(path), "BINARY") if original == path.name else (original, "SYMLINK")
            entries.append((str(PurePath("llama_cpp", "lib", path.name)), *source))
    libraries = [each for each in entries if each[2] == "BINARY"]
    needed = binary_dependency_analysis(libraries, symlink_suppression_patterns=set())
    return [*entries, *(each for each in needed if is_wanted(each) and "vulkan" not in each[0])]


def is_wanted(entry: Entry) -> bool:
    """Return whether a file that PyInstaller collected should stay in the bundle."""
    place, source, kind = PurePath(entry[0]), PurePath(entry[1]), entry[2]
    if _ENGINE_FILE.match(place.name) or place.parts[:2] == ("llama_cpp", "lib"):
        return False  # This environment's engine suits only this processor.
    if any(_UNUSED_QT.search(it.as_posix()) for it in (place, source) if "PySide6" in it.parts):
        return False
    return not is_from_the_system(entry) or kind != "BINARY" or bool(_CARRIED.match(place.name))


def is_from_the_system(entry: Entry) -> bool:
    """Return whether a collected library belongs to the operating system."""
    source = entry[1]
    is_ours = "-packages/" in source or "lib-dynload" in source
    return sys.platform == "linux" and source.startswith(("/lib", "/usr/lib")) and not is_ours
