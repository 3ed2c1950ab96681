"""The scrolling text view under `Transcript`: layout, painting and following new text."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from PySide6.QtCore import QEvent, QMimeData, QObject, QPoint, QRect, QRectF, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QFocusEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCursor,
    QWheelEvent,
)
from PySide6.QtWidgets import QTextBrowser, QWidget

from fireside_gui.chat.backdrop import paint_focus_ring
from fireside_gui.chat.card_scrolling import CardScrolling
from fireside_gui.chat.document_layout import DocumentLayout
from fireside_gui.chat.foreground import cover_actions, paint_caret, paint_greeting, paint_marked
from fireside_gui.chat.text_painter import Highlight, paint_text
from fireside_gui.chat.text_styles import TOP_MARGIN, TextStyles
from fireside_gui.chat.typesetter import Messages, Typesetter
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import Part, Within
from fireside_gui.theme.style import COLUMN_WIDTH

SIDE_MARGIN = 24
_FOOTER_GAP, _BOTTOM_MARGIN = 12, 10
_REPAINTED_ABOVE = 20
_CLEAR_OF_EDGES = 80
_TABBING = (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)
_RETURNING = (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason)


class Anchor(NamedTuple):
    """A place in a chat that outlasts a new layout: a part of a message, and where it shows."""

    message: int
    below_top: float
    part: int = 0


class TranscriptView(QTextBrowser):
    """One document, so that text can be selected across messages. `footer` follows the last."""

    side_margin, top_margin = SIDE_MARGIN, TOP_MARGIN

    def __init__(self, assets: Assets, footer: QWidget) -> None:
        super().__init__(openLinks=False)
        self.follows = True
        self.greeting = ""
        self.has_caret = False
        self.selected: int | None = None
        self.matches_in: Callable[[range], Iterable[Highlight]] = lambda _indexes: ()
        self.paint_on_part: Callable[[QPainter, int], None] = lambda _painter, _index: None
        self._assets = assets
        self._hovered: int | None = None
        self._messages: Messages = []
        self._is_updating = self._was_tabbed_to = False
        self._caret_top = 0
        """Where the caret was last painted, in the document."""
        self.typesetter = Typesetter(self.document(), self._styles(COLUMN_WIDTH, 0), assets, 1)
        self._layout = DocumentLayout(self.document(), self.typesetter.geometry)
        self.document().setDocumentLayout(self._layout)
        self._cards = CardScrolling(self, lambda: self.typesetter.geometry)
        self._top_bar: QWidget | None = None
        self._footer = footer
        footer.setParent(self.viewport())
        footer.installEventFilter(self)
        self.setAcceptDrops(False)
        self.setTabChangesFocus(True)
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.TextSelectableByMouse | flags.LinksAccessibleByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().valueChanged.connect(self._on_scroll)
        self.selectionChanged.connect(self.viewport().update)

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Mark scrolling as the program's own. Only the user's decides whether the view follows."""
        was_updating, self._is_updating = self._is_updating, True
        try:
            yield
        finally:
            self._is_updating = was_updating

    @contextmanager
    def staying_in_place(self) -> Iterator[None]:
        """Keep what shows where it is while text is added, even if the view follows the end."""
        self.follows = False
        yield
        self._on_scroll(self.verticalScrollBar().value())

    def set_messages(self, messages: Messages, *, new_styles: TextStyles | None = None) -> None:
        """Show these messages. What is being read stays where it is on the screen."""
        anchor, self._messages = self.anchor(), messages
        with self.updating():
            if new_styles:
                self.typesetter.clear()
                ratio = self.devicePixelRatio()
                self.typesetter = Typesetter(self.document(), new_styles, self._assets, ratio)
                self._layout.geometry = self.typesetter.geometry
            changed = self.typesetter.update(messages)
            self._fit()
            if anchor and changed is not None:
                self.scroll_to(anchor)
        if changed is not None:  # Painting all for each word would take a core from the model.
            changed = min(changed, self._caret_top) if self.has_caret else changed
            top = max(0, round(changed) - self.verticalScrollBar().value() - _REPAINTED_ABOVE)
            self.viewport().update(0, top, self.width(), self.height())

    def set_zoom(self, zoom: int) -> None:
        self.set_messages(
            self._messages, new_styles=self._styles(self.typesetter.styles.width, zoom)
        )

    def set_top_bar(self, bar: QWidget | None) -> None:
        """Make room for a bar above the text, where it covers nothing."""
        self._top_bar = bar
        with self.updating():
            self.setViewportMargins(0, bar.sizeHint().height() if bar else 0, 0, 0)
            self._lay_out()
        self.viewport().update()

    def clear_selection(self) -> None:
        top = self.verticalScrollBar().value()
        with self.updating():  # Qt scrolls to a cursor that is set.
            self.setTextCursor(QTextCursor(self.document()))
            self.verticalScrollBar().setValue(top)

    def anchor(self) -> Anchor | None:
        """Return what is at the top of the view, unless the view follows the end."""
        geometry, top = self.typesetter.geometry, self.verticalScrollBar().value()
        if self.follows or not geometry.boxes:
            return None
        index = geometry.index_at_height(top)
        message = geometry.placed[index].message
        part = index - self.typesetter.indexes_of(message).start
        return Anchor(message, geometry.boxes[index].top - top, part)

    def scroll_to(self, anchor: Anchor) -> None:
        if indexes := self.typesetter.indexes_of(anchor.message):
            box = self.typesetter.geometry.boxes[indexes[min(anchor.part, len(indexes) - 1)]]
            self.follows = False
            self.verticalScrollBar().setValue(round(box.top - anchor.below_top))

    def bring_into_view(self, start: int, end: int) -> None:
        """Scroll to a range of the document, sideways too if it is in a card."""
        bar = self.verticalScrollBar()
        first, last = (self.cursorRect(self._cursor_at(position)) for position in (start, end))
        if not _CLEAR_OF_EDGES <= first.top() <= self.viewport().height() - _CLEAR_OF_EDGES:
            bar.setValue(bar.value() + first.top() - self.viewport().height() // 3)
        self._cards.reveal(start, first, last)
        self.viewport().update()

    def gap_in(self, message: int, within: Within) -> QRect | None:
        """Return the place in the viewport that a message leaves for a widget, if any."""
        for index in self.typesetter.indexes_of(message):
            part = self.typesetter.placed[index].part
            if part.kind == "gap" and part.within == within:
                box, top = self.typesetter.shape(index).toRect(), self.verticalScrollBar().value()
                return QRect(box.x(), box.y() - top, box.width(), part.level)
        return None

    def mark(self, message: int | None) -> None:
        self.selected = message
        self.viewport().update()

    def parts_of(self, message: int) -> list[Part]:
        return [self.typesetter.placed[at].part for at in self.typesetter.indexes_of(message)]

    def message_at(self, point: QPoint) -> int | None:
        geometry = self.typesetter.geometry
        index = geometry.index_at_height(point.y() + geometry.view_top)
        return geometry.placed[index].message if geometry.placed else None

    def on_scrolled(self) -> None:
        """Called when the user has moved the view."""

    def loadResource(self, _kind: int, _name: QUrl | str) -> QImage:
        # With `None`, Qt would open the file itself.
        return QImage(1, 1, QImage.Format.Format_Mono)

    def createMimeDataFromSelection(self) -> QMimeData:  # noqa: N802
        cursor, data = self.textCursor(), QMimeData()
        data.setText(self.typesetter.text_between(cursor.selectionStart(), cursor.selectionEnd()))
        return data

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._cards.take_key(event):
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self._cards.take_wheel(event):
            super().wheelEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._cards.follow_drag(event)
        super().mouseMoveEvent(event)
        self._hover(self.message_at(event.position().toPoint()))

    def focusInEvent(self, event: QFocusEvent) -> None:
        """After a click the focus needs no ring, and it mostly goes on to the composer."""
        super().focusInEvent(event)
        if event.reason() not in _RETURNING:
            self._was_tabbed_to = event.reason() in _TABBING
        self.viewport().update()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.viewport().update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def scrollContentsBy(self, _right: int, _down: int) -> None:  # noqa: N802
        """Paint anew: moving the pixels would take along the heads and bars that stay in view."""
        self._place_overlays()
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        top = self.verticalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            paint_greeting(painter, self.rect(), self.greeting)
            painter.translate(0, -top)
            area = QRectF(event.rect().translated(0, top))
            geometry = self.typesetter.geometry
            indexes = paint_text(painter, geometry, area, self._highlights, self.paint_on_part)
            self._paint_over(painter, indexes)
            if self._was_tabbed_to and self.hasFocus():
                paint_focus_ring(
                    painter, QRectF(self.viewport().rect()).adjusted(4, top + 2, -2, top)
                )

    def resizeEvent(self, event: QResizeEvent) -> None:
        with self.updating():
            super().resizeEvent(event)
            self._lay_out()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange and hasattr(self, "_footer"):
            self.set_zoom(self.typesetter.styles.zoom)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and watched is self._footer:
            self._lay_out()
        return super().eventFilter(watched, event)

    def _highlights(self, indexes: range) -> Iterator[Highlight]:
        yield from self.matches_in(indexes)
        if (cursor := self.textCursor()).hasSelection():
            yield Highlight(cursor.selectionStart(), cursor.selectionEnd(), is_strong=True)

    def _paint_over(self, painter: QPainter, indexes: range) -> None:
        typesetter = self.typesetter
        cover_actions(painter, typesetter.geometry, indexes, but=(self._hovered, self.selected))
        if self.selected is not None:
            paint_marked(painter, typesetter.geometry, typesetter.indexes_of(self.selected))
        if self.has_caret and typesetter.placed:
            end = self.cursorRect(typesetter.end()).translated(0, self.verticalScrollBar().value())
            self._caret_top = end.top()
            paint_caret(painter, typesetter.geometry, end)

    def _hover(self, message: int | None) -> None:
        if message != self._hovered:
            self._hovered = message
            self.viewport().update()

    def _cursor_at(self, position: int) -> QTextCursor:
        cursor = QTextCursor(self.document())
        cursor.setPosition(position)
        return cursor

    def _styles(self, width: float, zoom: int) -> TextStyles:
        return TextStyles(width, zoom, self.top_margin)

    def _lay_out(self) -> None:
        """Centre the reading column."""
        width = max(COLUMN_WIDTH // 4, min(COLUMN_WIDTH, self.width() - 2 * self.side_margin))
        left, height = (self.width() - width) // 2, self._footer.sizeHint().height()
        self._footer.setGeometry(left, self._footer.y(), width, height)
        if self._top_bar:
            self._top_bar.setGeometry(0, 0, self.viewport().width(), self.viewportMargins().top())
        styles = self.typesetter.styles
        new_styles = None if width == styles.width else self._styles(width, styles.zoom)
        self.set_messages(self._messages, new_styles=new_styles)

    def _fit(self) -> None:
        """Give the scroll bar its range, with room for the footer."""
        geometry, bar = self.typesetter.geometry, self.verticalScrollBar()
        geometry.left = self._footer.x()
        below = _FOOTER_GAP + max(self._footer.height(), 26) + _BOTTOM_MARGIN
        self._layout.set_size(QSizeF(1, geometry.height + below))
        # The scroll bar is disabled and not hidden, so that the text does not move sideways.
        bar.setEnabled(bar.maximum() > 0)
        if self.follows:
            bar.setValue(bar.maximum())
        self._place_overlays()

    def _place_overlays(self) -> None:
        geometry = self.typesetter.geometry
        geometry.view_top = self.verticalScrollBar().value()
        top = geometry.height + _FOOTER_GAP - geometry.view_top
        self._footer.move(self._footer.x(), round(top) if self._messages else self.top_margin)
        self._cards.place_bars()

    def _on_scroll(self, value: int) -> None:
        if not self._is_updating:
            self.follows = value >= self.verticalScrollBar().maximum() - 2
            self.on_scrolled()
