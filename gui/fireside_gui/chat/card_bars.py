"""The scroll bars of the wide code blocks and tables that are in view."""

from PySide6.QtCore import QEvent, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QScrollBar, QWidget

from fireside_gui.chat.backdrop import paint_focus_ring
from fireside_gui.chat.card import Card
from fireside_gui.chat.geometry import Geometry
from fireside_gui.theme.colors import colors

STEP = 40
_HEIGHT, _INSET, _LEAST_IN_VIEW = 10, 6, 50


class CardBar(QScrollBar):
    """Scrolls one card. Tab reaches it, and then the arrow keys move it."""

    def __init__(self, viewport: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal, viewport)
        self._viewport = viewport
        self._card: Card | None = None
        self.covers_text = False
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setSingleStep(STEP)
        self.valueChanged.connect(self._on_moved)

    def show_for(self, card: Card, place: QRect, name: str) -> None:
        self._card, directions = None, Qt.LayoutDirection
        self.setLayoutDirection(
            directions.RightToLeft if card.is_right_to_left else directions.LeftToRight
        )
        self.setRange(0, card.overflow)
        self.setPageStep(round(card.width))
        self.setValue(round(card.scrolled))
        self.setGeometry(place)
        if name != self.accessibleName():
            self.setAccessibleName(name)
        self.show()
        self._card = card

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel:  # The transcript decides which way it scrolls.
            event.ignore()
            return False
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.covers_text:
            with QPainter(self) as painter:
                painter.fillRect(self.rect(), QColor(colors().panel))
                painter.fillRect(0, 0, self.width(), 1, QColor(colors().line))
        super().paintEvent(event)
        if self.hasFocus():
            with QPainter(self) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                paint_focus_ring(painter, QRectF(self.rect()))

    def _on_moved(self, value: int) -> None:
        if self._card:
            self._card.scroll_to(value)
            self._viewport.update()


class CardBars:
    """Keeps a bar at the foot of each wide card, or of as much of it as is in view."""

    def __init__(self, view: QWidget, viewport: QWidget) -> None:
        self.cards: list[Card] = []
        """The cards that have a bar, from the top."""
        self._view, self._viewport = view, viewport
        self._bars: list[CardBar] = []

    def arrange(self, geometry: Geometry) -> None:
        top, bottom = geometry.view_top, geometry.view_top + self._viewport.height()
        self.cards = []
        for card in geometry.cards(geometry.between(top, bottom)):
            box = geometry.outline(card)
            if not card.overflow or box.bottom() < top or box.top() + _LEAST_IN_VIEW > bottom:
                continue
            if len(self._bars) == len(self.cards):
                self._bars.append(CardBar(self._viewport))
                QWidget.setTabOrder(*[self._view, *self._bars][-2:])
            bar = self._bars[len(self.cards)]
            bar.covers_text = box.bottom() > bottom
            inset = 1 if bar.covers_text else _INSET
            foot = round(min(box.bottom() - 1, bottom) - top) - _HEIGHT
            place = QRect(round(box.left()) + inset, foot, round(box.width()) - 2 * inset, _HEIGHT)
            what = "table" if geometry.placed[card.last].part.cells else "code"
            bar.show_for(card, place, f"Scroll the {what} sideways")
            self.cards.append(card)
        for bar in self._bars[len(self.cards) :]:
            if bar.hasFocus():
                self._view.setFocus()
            bar.hide()
