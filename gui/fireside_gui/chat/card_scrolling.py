"""Scrolling wide code blocks and tables sideways."""

from collections.abc import Callable

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea

from fireside_gui.chat.card import Card
from fireside_gui.chat.card_bars import STEP, CardBars
from fireside_gui.chat.geometry import Geometry

_ARROWS = {Qt.Key.Key_Left.value: -STEP, Qt.Key.Key_Right.value: STEP}


class CardScrolling:
    """Moves a view's cards by key, wheel and drag, and keeps their bars in step."""

    def __init__(self, view: QAbstractScrollArea, geometry: Callable[[], Geometry]) -> None:
        self._viewport, self._geometry = view.viewport(), geometry
        self._bars = CardBars(view, self._viewport)

    def place_bars(self) -> None:
        self._bars.arrange(self._geometry())

    def take_key(self, event: QKeyEvent) -> bool:
        """Return whether it has moved the wide cards that are in view."""
        cards = self._bars.cards if event.key() in _ARROWS else []
        for card in cards:
            self._scroll(card, _ARROWS[event.key()])
        return bool(cards)

    def take_wheel(self, event: QWheelEvent) -> bool:
        """Return whether it has moved the card under the pointer."""
        pixels = event.pixelDelta() if not event.pixelDelta().isNull() else event.angleDelta() / 2
        is_sideways = abs(pixels.x()) > abs(pixels.y())
        is_shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        card = self._wide_card_at(event.position().y()) if is_sideways or is_shifted else None
        if card:
            self._scroll(card, -(pixels.x() if is_sideways else pixels.y()))
        return card is not None

    def follow_drag(self, event: QMouseEvent) -> None:
        """Have a selection pull hidden text into view."""
        point = event.position()
        if event.buttons() & Qt.MouseButton.LeftButton and (card := self._wide_card_at(point.y())):
            room = self._geometry().shape(card.head)
            self._scroll(card, max(0, point.x() - room.right()) + min(0, point.x() - room.left()))

    def reveal(self, position: int, first: QRect, last: QRect) -> None:
        """Show the text from a position on, given where its ends are, if it is in a card."""
        geometry = self._geometry()
        index = geometry.index_at(position)
        room, wanted = geometry.shape(index), first.united(last)
        is_hidden = wanted.left() < room.left() or wanted.right() > room.right()
        if is_hidden and (card := geometry.boxes[index].card):
            centred = wanted if wanted.width() < room.width() else first
            self._scroll(card, centred.center().x() - room.center().x())

    def _wide_card_at(self, height: float) -> Card | None:
        geometry = self._geometry()
        index = geometry.index_at_height(height + geometry.view_top)
        card = geometry.boxes[index].card if geometry.boxes else None
        return card if card and card.overflow else None

    def _scroll(self, card: Card, right: float) -> None:
        card.scroll_right(right)
        self.place_bars()
        self._viewport.update()
