"""The system libraries that Qt needs on Linux."""

import ctypes
import os
import shlex
import shutil
import sys

from steps import SetupError, run_step, say

_INSTALL = {
    "apt-get": ["apt-get", "install", "-y"],
    "dnf": ["dnf", "install", "-y"],
    "pacman": ["pacman", "-S", "--needed", "--noconfirm"],
}
# Each library's package, for the managers above in their order.
_ALWAYS = {
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
}
_FOR_X11 = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-render-util.so.0": (
        "libxcb-render-util0",
        "xcb-util-renderutil",
        "xcb-util-renderutil",
    ),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
}


def provide(*, needs_display: bool) -> None:
    """Install what is missing if we are root; otherwise name the command that does."""
    if sys.platform != "linux":
        return
    uses_x11 = needs_display and not os.environ.get("WAYLAND_DISPLAY")
    needed = _ALWAYS | (_FOR_X11 if uses_x11 else {})
    missing = {library: packages for library, packages in needed.items() if not _loads(library)}
    if not missing:
        return
    manager = next(filter(shutil.which, _INSTALL), None)
    if manager is None:
        say(f"Qt needs these system libraries, which were not found: {' '.join(missing)}")
        return
    column = list(_INSTALL).index(manager)
    command = [*_INSTALL[manager], *sorted({packages[column] for packages in missing.values()})]
    if os.geteuid() != 0:
        raise SetupError(
            "Qt needs system libraries that are missing. Install them, then try again:\n\n"
            f"    sudo {shlex.join(command)}\n"
        )
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    if manager == "apt-get":
        run_step("Updating the package lists", ["apt-get", "update"], environment=environment)
    run_step("Installing Qt's system libraries", command, environment=environment)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    provide(needs_display=True)
