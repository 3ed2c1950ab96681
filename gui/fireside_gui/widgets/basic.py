"""Labels, buttons and layouts in the app's style."""

import html
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QMimeData, QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon

STRETCH = None
Part = QWidget | QLayout | int | None
Margins = tuple[int, int, int, int]


class Label(QLabel):
    """Plain text, always: a QLabel would guess at rich text."""

    def __init__(self, text: str = "", look: str = "", *, wrap: bool = False) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
        self.setProperty("look", look)

    def say(self, text: str) -> None:
        """Show `text`; with none, take no room."""
        self.setText(text)
        self.setVisible(bool(text))


class Button(QPushButton):
    """A push button with a click handler, a `look` from the style sheet and an optional icon."""

    def __init__(
        self,
        text: str,
        on_click: Callable[[], object],
        look: str = "",
        *,
        icon_name: str = "",
        name: str = "",
    ) -> None:
        """`name` is for screen readers and the tooltip, where the text is not enough."""
        super().__init__(literal(text), autoDefault=False)
        self.setIconSize(QSize(16, 16))
        self._icon_name = icon_name
        self.setProperty("look", look)
        self.setAccessibleName(name or text)
        self.setToolTip(tooltip(name))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(lambda: on_click())
        self._tint()

    def relabel(self, text: str, icon_name: str = "") -> None:
        self.setText(literal(text))
        self.setAccessibleName(text)
        self._icon_name = icon_name
        self._tint()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event):  # Outside a dialog, Qt takes only the space bar.
            self.click()
        else:
            super().keyPressEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.EnabledChange):
            self._tint()
        super().changeEvent(event)

    def _tint(self) -> None:
        if self._icon_name:
            on_accent = self.property("look") == "primary" and self.isEnabled()
            self.setIcon(icon(self._icon_name, colors().on_accent if on_accent else colors().quiet))


class TextBox(QPlainTextEdit):
    """A plain text editor with an accessible name."""

    def __init__(self, name: str, look: str = "", placeholder: str = "") -> None:
        super().__init__(placeholderText=placeholder, tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setProperty("look", look)

    def text(self) -> str:
        """Return the text as typed; `toPlainText` would change no-break spaces."""
        return self.document().toRawText().replace("\u2029", "\n")


def is_enter(event: QKeyEvent) -> bool:
    return event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)


def local_files(data: QMimeData) -> list[Path]:
    """Return the paths of the local files in a paste or a drop."""
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def literal(text: str) -> str:
    """Keep a button or a menu from reading `&` as a shortcut."""
    return text.replace("&", "&&")


def tooltip(text: str) -> str:
    """Escape plain text for a tooltip, which Qt would read as HTML."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>' if text else ""


def row(*parts: Part, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QBoxLayout:
    """Lay parts side by side. A number is a gap, and `STRETCH` takes the spare room."""
    return _fill(QHBoxLayout(), parts, spacing, margins)


def column(*parts: Part, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QBoxLayout:
    """Like `row`, but from top to bottom."""
    return _fill(QVBoxLayout(), parts, spacing, margins)


def frame(layout: QLayout, look: str = "clear") -> QFrame:
    """Wrap a layout in a widget that has a `look` from the style sheet."""
    result = QFrame()
    result.setProperty("look", look)
    result.setLayout(layout)
    return result


def centered(widget: QWidget, width: int, margins: Margins) -> QBoxLayout:
    """Give `widget` all the room up to `width`, in the middle."""
    widget.setMaximumWidth(width)
    layout = row(STRETCH, widget, STRETCH, spacing=0, margins=margins)
    layout.setStretchFactor(widget, 10_000)
    return layout


def scrolling(layout: QLayout) -> QScrollArea:
    """Wrap a layout in a scroll area."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.viewport().setProperty("look", "clear")
    area.setWidget(frame(layout))
    return area


def refill(layout: QLayout, widgets: list[QWidget]) -> None:
    """Replace a layout's widgets."""
    while item := layout.takeAt(0):
        if (old := item.widget()) and old not in widgets:
            old.hide()
            old.deleteLater()
    for widget in widgets:
        layout.addWidget(widget)
        widget.show()


def _fill(
    layout: QBoxLayout, parts: tuple[Part, ...], spacing: int, margins: Margins
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for part in parts:
        match part:
            case QWidget():
                layout.addWidget(part)
            case QLayout():
                layout.addLayout(part)
            case int():
                layout.addSpacing(part)
            case None:
                layout.addStretch(1)
    return layout
