"""Lists of cards, as on the Models page."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, refill, row

T = TypeVar("T")
_ACTION_WIDTH = 104


class Line(Label):
    """One line that is shortened, not widened, when its text is long."""

    def __init__(self, text: str, look: str) -> None:
        super().__init__(text, look)
        self.setMinimumWidth(1)

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideMiddle, self.width() + 1
        )
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, shown)


class Section(QWidget):
    """A heading over cards. A card is built only when what it shows has changed."""

    def __init__(self, title: str, *tools: QWidget) -> None:
        super().__init__()
        self.heading = Line(title, "heading")
        self.heading.setMinimumHeight(26)
        self._cards: dict[object, QWidget] = {}
        self._list = column(spacing=6)
        self.body = column(row(self.heading, STRETCH, *tools, spacing=2), self._list, spacing=6)
        self.setLayout(self.body)

    @property
    def is_empty(self) -> bool:
        return not self._cards

    def fill(self, items: Sequence[T], build: Callable[[T], QWidget]) -> None:
        if list(self._cards) != list(items):
            self._cards = {each: self._cards.get(each) or build(each) for each in items}
            refill(self._list, list(self._cards.values()))


def card(
    title: str, about: str | QWidget, *sides: QWidget, badge: str = "", mark: QWidget | None = None
) -> QWidget:
    """Build one card: a title over a description, with widgets at its right."""
    if isinstance(about, str):
        about = Line(about, "hint")
    about.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    heading = row(Line(title, "strong"), Label(badge, "badge"), STRETCH)
    if mark:
        heading.addWidget(mark)
    words = column(heading, about, spacing=2)
    layout = row(words, *sides, spacing=10, margins=(16, 9, 10, 9))
    layout.setStretch(0, 1)
    return frame(layout, "card")


def wrapping(text: str, look: str) -> Label:
    """Build a label that wraps, and that a long path cannot widen."""
    label = Label(text, look, wrap=True)
    label.setMinimumWidth(1)
    return label


def facts(*parts: str) -> str:
    """Join the parts that are not empty into one line."""
    return " · ".join(filter(None, parts))


def action(verb: str, subject: str, run: Callable[[], object], look: str = "") -> Button:
    """Build a card's button. A screen reader names it by the verb and the subject."""
    button = Button(verb, run, look, name=f"{verb} {subject}")
    if look != "link":
        button.setFixedWidth(_ACTION_WIDTH)
    return button
