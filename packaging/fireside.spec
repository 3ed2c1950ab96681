"""PyInstaller's recipe for all three systems. Run `packaging/bundle`, which prepares build/."""

import sys
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.osx import BUNDLE
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

HERE = Path(globals()["SPECPATH"])
sys.path.insert(0, str(HERE))

import bundle_contents as contents  # noqa: E402
from bundle_licences import gather_licences  # noqa: E402

from fireside.cli.doctor import PACKAGES  # noqa: E402
from fireside.files.menu_entry import APP_ID  # noqa: E402
from fireside.values.version import VERSION  # noqa: E402

ROOT = HERE.parent
WORK, DIST = ROOT / "build", ROOT / "dist"
ENGINE = WORK / "engine" / "llama_cpp" / "lib"
WITH_DATA = ("fireside_resources", "chardet", "latex2mathml", "tzdata", "ziafont", "ziamath")
# Their modules are imported by name, or from compiled code, where PyInstaller cannot look.
WHOLE = (*WITH_DATA, "fireside", "fireside_gui", "msgspec")

analysis = Analysis(
    [str(HERE / "bundle_entry.py")],
    pathex=[str(ROOT / name) for name in ("backend", "gui", "resources")],
    datas=[
        *(file for package in WITH_DATA for file in collect_data_files(package)),
        *(file for package in PACKAGES for file in copy_metadata(package)),
    ],
    hiddenimports=[
        *(module for package in WHOLE for module in collect_submodules(package)),
        *contents.compiled_helpers(),
    ],
    excludes=contents.excluded_modules(),
)
binaries = [*filter(contents.is_wanted, analysis.binaries), *contents.engine_files(ENGINE)]
datas = list(filter(contents.is_wanted, analysis.datas))
# Every launch would run these hooks. Qt's imports Qt; PySide6 finds its plugins without it.
scripts = [each for each in analysis.scripts if each[0] not in contents.NEEDLESS_HOOKS]
archive = PYZ(analysis.pure)
licences = WORK / "licenses"
gather_licences(licences, ENGINE, [*binaries, *datas, *scripts, *analysis.pure])


def program(name: str, **options: object) -> EXE:
    # UTF-8 mode, so that a path with any letters works even where no locale is set.
    utf8 = [("X utf8", None, "OPTION")]
    return EXE(archive, scripts, utf8, name=name, exclude_binaries=True, upx=False, **options)


if sys.platform == "win32":
    icon = str(WORK / "fireside.ico")
    window = program("Fireside", console=False, icon=icon)
    COLLECT(window, program("fireside-cli", icon=icon), binaries, datas, name="Fireside")
    licences.rename(DIST / "Fireside" / "licenses")
elif sys.platform == "darwin":
    # Among the data, since nothing may be added to an app once it is signed.
    files = (path for path in licences.rglob("*") if path.is_file())
    datas += [(str(path.relative_to(WORK)), str(path), "DATA") for path in files]
    gguf = {
        "CFBundleTypeName": "GGUF model",
        "CFBundleTypeExtensions": ["gguf"],
        "CFBundleTypeRole": "Viewer",
    }
    window = program("fireside", console=False, target_arch="arm64")
    BUNDLE(
        COLLECT(window, binaries, datas, name="Fireside"),
        name="Fireside.app",
        icon=str(WORK / "fireside.icns"),
        bundle_identifier=APP_ID,
        version=VERSION,
        info_plist={
            "CFBundleDocumentTypes": [gguf],
            "LSMinimumSystemVersion": "13.3",  # As portable.cmake builds the engine.
            "NSHighResolutionCapable": True,
        },
    )
else:
    COLLECT(program("fireside"), binaries, datas, name="Fireside")
    licences.rename(DIST / "Fireside" / "licenses")
