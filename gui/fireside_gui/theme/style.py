"""Applying a colour scheme to the application."""

from dataclasses import asdict
from importlib import resources
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontInfo, QPalette
from PySide6.QtWidgets import QApplication

from fireside.files.bundled import read_bundled
from fireside_gui.theme.colors import DARK, LIGHT, Colors, colors

COLUMN_WIDTH = 720
_SMALLEST_TEXT = 14
_Role = QPalette.ColorRole


def install(app: QApplication) -> None:
    """Give the application Fireside's style, in the system's colour scheme."""
    app.setStyle("Fusion")
    app.setFont(font())
    app.styleHints().colorSchemeChanged.connect(lambda: choose(app.property("theme")))


def choose(theme: str) -> None:
    """Use "light" or "dark"; anything else follows the system."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    app.setProperty("theme", theme)
    of_the_system = DARK if app.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
    scheme = {"light": LIGHT, "dark": DARK}.get(theme, of_the_system)
    if not app.styleSheet() or scheme != colors():
        _apply(app, scheme)


def _apply(app: QApplication, scheme: Colors) -> None:
    app.setPalette(_palette(scheme))
    sheet = "".join(map(read_bundled, ("style.qss", "sidebar.qss")))
    steps = {"small": -2, "body": 1, "title": 12}
    sizes = {name: f"{font(step).pixelSize()}px" for name, step in steps.items()}
    # A style sheet takes an image only from a file, and the bundle has no plugin for SVG.
    name = "tick-dark.png" if scheme is DARK else "tick-light.png"
    tick = Path(str(resources.files("fireside_resources") / "icons" / name)).as_posix()
    app.setStyleSheet(Template(sheet).substitute(asdict(scheme), **sizes, tick=tick))


def font(step: int = 0, *, fixed: bool = False) -> QFont:
    """Return the system's font, `step` pixels larger than the controls' text."""
    kinds = QFontDatabase.SystemFont
    size = max(_SMALLEST_TEXT, QFontInfo(QFontDatabase.systemFont(kinds.GeneralFont)).pixelSize())
    result = QFontDatabase.systemFont(kinds.FixedFont if fixed else kinds.GeneralFont)
    result.setPixelSize(size + step)
    if fixed:  # A coding font would draw `<|` as one triangle.
        result.setFeature(QFont.Tag("calt"), 0)
        result.setFeature(QFont.Tag("liga"), 0)
    return result


def _palette(scheme: Colors) -> QPalette:
    palette = QPalette(QColor(scheme.card), QColor(scheme.page))
    for color, roles in (
        (scheme.text, (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText)),
        (scheme.card, (_Role.Base, _Role.ToolTipBase)),
        (scheme.quiet, (_Role.PlaceholderText,)),
        (scheme.accent, (_Role.Highlight, _Role.Link, _Role.Accent)),
        (scheme.on_accent, (_Role.HighlightedText,)),
    ):
        for role in roles:
            palette.setColor(role, QColor(color))
    return palette
