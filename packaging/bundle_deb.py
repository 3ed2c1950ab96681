"""The Debian package: the bundle under /opt, with a menu entry and the GGUF file type."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from steps import run_step

from fireside.files.menu_entry import freedesktop_files, write_files
from fireside.values.version import VERSION

# What every desktop has, and the bundle must share with it. See bundle_contents.py.
_DEPENDS = (
    "libdbus-1-3, libegl1, libfontconfig1, libfreetype6, libgl1, libglib2.0-0, libstdc++6, "
    "libwayland-client0, libwayland-cursor0, libx11-6, libx11-xcb1, libxcb1, libzstd1, zlib1g"
)
# dpkg's triggers refresh the menu, icon and file type databases, so there are no scripts.
_CONTROL = """\
Package: fireside
Version: {version}
Architecture: {architecture}
Maintainer: Fireside developers <fireside@localhost>
Installed-Size: {kilobytes}
Depends: libc6 (>= {libc}), {depends}
Recommends: ca-certificates, libvulkan1, shared-mime-info
Section: utils
Priority: optional
Description: chat with language models that run on your own computer
 Choose a model and a template, chat, and press Stop at any moment.
"""


def build_deb(bundle: Path, tree: Path, dist: Path) -> Path:
    """Lay the package out in `tree`, and return the path of the `.deb` that is built in `dist`."""
    os.umask(0o022)
    shutil.copytree(bundle, tree / "opt/fireside", symlinks=True)
    for path in (tree / "opt").rglob("*"):
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() or os.access(path, os.X_OK) else 0o644)
    write_files(tree / "usr/share", freedesktop_files(["fireside"]))
    for link, target in (("bin/fireside", "fireside"), ("share/doc/fireside/licenses", "licenses")):
        (tree / "usr" / link).parent.mkdir(parents=True)
        (tree / "usr" / link).symlink_to(f"/opt/fireside/{target}")
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    control = _CONTROL.format(
        version=VERSION,
        architecture=architecture,
        kilobytes=sum(path.lstat().st_size for path in tree.rglob("*")) // 1024,
        libc=platform.libc_ver()[1],
        depends=_DEPENDS,
    )
    write_files(tree, {"DEBIAN/control": control})
    deb = dist / f"fireside_{VERSION}_{architecture}.deb"
    run_step("Making the .deb", ["dpkg-deb", "--root-owner-group", "-Zxz", "--build", tree, deb])
    return deb
