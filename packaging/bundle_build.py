"""Build the self-contained app into dist/: a folder, an archive of it, and on Linux a .deb."""

import argparse
import os
import platform
import shutil
import sys
import zipfile
from pathlib import Path

from bundle_deb import build_deb
from engine_build import VULKAN_FLAGS, engine_wheel
from steps import SetupError, run_step, say

from fireside.values.version import VERSION
from fireside.values.wording import size

ROOT = Path(__file__).resolve().parent.parent
WORK, DIST = ROOT / "build", ROOT / "dist"


def main() -> None:
    parser = argparse.ArgumentParser("packaging/bundle", description=__doc__)
    parser.add_argument(
        "--vulkan",
        action=argparse.BooleanOptionalAction,
        default=sys.platform != "darwin",
        help="include the Vulkan backend, which needs the Vulkan SDK; the default but on macOS",
    )
    arguments = parser.parse_args()
    for folder in (WORK, DIST):
        shutil.rmtree(folder, ignore_errors=True)
    _unpack_engine(VULKAN_FLAGS if arguments.vulkan else "")
    _draw_icon()
    spec = ROOT / "packaging" / "fireside.spec"
    run_step(
        "Bundling",
        [sys.executable, "-m", "PyInstaller", "--workpath", WORK, "--distpath", DIST, spec],
    )
    for product in _pack():
        say(f"{product}: {size(product.stat().st_size)}")


def _unpack_engine(cmake_args: str) -> None:
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    with zipfile.ZipFile(engine_wheel(pip, ROOT, cmake_args, portable=True)) as wheel:
        wheel.extractall(WORK / "engine")


def _draw_icon() -> None:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from PySide6.QtGui import QGuiApplication

    from fireside_gui.theme.icons import app_icon

    _app = QGuiApplication([])
    for name, side in (("fireside.ico", 256), ("fireside.icns", 1024)):
        if not app_icon((side,)).pixmap(side).save(str(WORK / name)):
            raise SetupError(f"Qt could not write {name}.")


def _pack() -> list[Path]:
    name = f"Fireside-{VERSION}-{platform.system()}-{platform.machine()}"
    if sys.platform == "darwin":
        image = DIST / f"{name}.dmg"
        source = ["-srcfolder", str(DIST / "Fireside.app"), "-volname", "Fireside"]
        run_step("Making the disk image", ["hdiutil", "create", "-format", "ULFO", *source, image])
        return [image]
    if sys.platform == "win32":
        return [Path(shutil.make_archive(str(DIST / name), "zip", DIST, "Fireside"))]
    archive = DIST / f"{name}.tar.xz"
    pack = ["tar", "--owner=0", "--group=0", "-I", "xz -T0", "-cf", str(archive)]
    run_step("Making the archive", [*pack, "-C", DIST, "Fireside"])
    if not shutil.which("dpkg-deb"):
        say("No .deb was made, since dpkg-deb is not installed.")
        return [archive]
    return [archive, build_deb(DIST / "Fireside", WORK / "deb", DIST)]


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(str(error))
