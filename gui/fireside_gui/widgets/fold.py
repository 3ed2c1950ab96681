"""A section that is folded away, and built only when first opened."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, QTimer
from PySide6.QtWidgets import QScrollArea, QWidget

from fireside_gui.widgets.basic import Button, column


class Fold(QWidget):
    """A collapsible section with a heading that opens it."""

    def __init__(self, title: str, build: Callable[[], QWidget]) -> None:
        super().__init__()
        self._title = title
        self._build = build
        self._content: QWidget | None = None
        self._button = Button(title, self._toggle, "fold", icon_name="chevron-right")
        self._layout = column(self._button)
        self.setLayout(self._layout)

    def set_open(self, is_open: bool) -> None:
        if self._content is None:
            self._content = self._build()
            self._layout.addWidget(self._content)
        self._content.setVisible(is_open)
        self._button.relabel(self._title, "chevron-down" if is_open else "chevron-right")
        self._button.setAccessibleDescription("Expanded" if is_open else "Collapsed")

    def reveal(self) -> None:
        """Open it, and scroll until it is in view, or as much of its start as fits."""
        self.set_open(True)
        QTimer.singleShot(50, self, self._scroll)  # It has no size until it is laid out.

    def _toggle(self) -> None:
        if self._content is None or self._content.isHidden():
            self.reveal()
        else:
            self.set_open(False)

    def _scroll(self) -> None:
        area = self.parentWidget()
        while area and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if isinstance(area, QScrollArea):
            bar, top = area.verticalScrollBar(), self.mapTo(area, QPoint()).y()
            below = max(0, top + self.height() - area.viewport().height())
            bar.setValue(bar.value() + min(top, below))
