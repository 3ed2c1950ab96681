"""The scrolling text view under `Transcript`: layout, painting and following new text."""

from PySide6.QtCore import QEvent, QMimeData, QObject, QPoint, QRectF, Qt, QUrl
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QTextBrowser, QWidget

from fireside_gui.chat.backdrop import paint_backdrop, paint_mark
from fireside_gui.chat.text_styles import TextStyles
from fireside_gui.chat.typesetter import Messages, Typesetter
from fireside_gui.text.assets import Assets
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import COLUMN_WIDTH, font

SIDE_MARGIN = 24
_TOP_MARGIN, _FOOTER_GAP, _BOTTOM_MARGIN = 34, 12, 10
_OVERLAP = 30  # How far a part's shape can reach beyond its text.


class TranscriptView(QTextBrowser):
    """One document, so that text can be selected across messages. `footer` follows the last."""

    def __init__(self, assets: Assets, footer: QWidget) -> None:
        super().__init__(openLinks=False)
        self.follows = True
        self.greeting = ""
        self.has_caret = False
        self.selected: int | None = None
        self._assets = assets
        self._hovered: int | None = None
        self._messages: Messages = []
        self._is_updating = False
        self.typesetter = Typesetter(self.document(), TextStyles(0, 0), assets, 1)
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
        self.verticalScrollBar().rangeChanged.connect(self._keep_following)
        self.document().documentLayout().documentSizeChanged.connect(self._place_footer)

    def set_messages(self, messages: Messages, *, new_styles: TextStyles | None = None) -> None:
        """Show these messages. What is being read stays where it is on the screen."""
        anchor = None if self.follows else self._anchor()
        caret, self._messages, self._is_updating = self._caret(), messages, True
        if new_styles:
            self.typesetter.clear()
            self.typesetter = Typesetter(
                self.document(), new_styles, self._assets, self.devicePixelRatio()
            )
        if self.typesetter.update(messages):
            self.viewport().update()
            if anchor:
                self.scroll_to(*anchor)
        else:  # Painting the whole view for each word would take a core from the model.
            for place in (caret, self._caret()):
                self.viewport().update(place.toAlignedRect())
        self._keep_following()
        self._is_updating = False

    def set_zoom(self, zoom: int) -> None:
        self.set_messages(self._messages, new_styles=TextStyles(self.typesetter.styles.width, zoom))

    def scroll_to(self, message: int, below_top: float) -> None:
        if indexes := self.typesetter.indexes_of(message):
            self.follows = False
            self.document().size()  # Finishes the layout, so that the bar has its full range.
            self.verticalScrollBar().setValue(
                round(self.typesetter.shape(indexes[0]).top() - below_top)
            )

    def message_at(self, point: QPoint) -> int | None:
        placed = self.typesetter.placed
        return placed[self._index_at(point.y())].message if placed else None

    def on_scrolled(self) -> None:
        """Called when the user has moved the view."""

    def loadResource(self, _kind: int, _name: QUrl | str) -> QImage:
        return QImage(
            1, 1, QImage.Format.Format_Mono
        )  # With `None`, Qt would open the file itself.

    def createMimeDataFromSelection(self) -> QMimeData:  # noqa: N802
        cursor, data = self.textCursor(), QMimeData()
        data.setText(self.typesetter.text_between(cursor.selectionStart(), cursor.selectionEnd()))
        return data

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._hover(self.message_at(event.position().toPoint()))

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def paintEvent(self, event: QPaintEvent) -> None:
        indexes = range(0)
        if self.typesetter.placed:
            first, last = event.rect().top() - _OVERLAP, event.rect().bottom() + _OVERLAP
            indexes = range(self._index_at(first), self._index_at(last) + 1)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.greeting:
                painter.setFont(font(8))
                painter.setPen(QColor(colors().quiet))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.greeting)
            painter.translate(0, -self.verticalScrollBar().value())
            paint_backdrop(painter, self.typesetter, indexes)
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.has_caret:
                paint_mark(painter, self._caret())
            painter.translate(0, -self.verticalScrollBar().value())
            self._paint_over(painter, indexes)

    def resizeEvent(self, event: QResizeEvent) -> None:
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

    def _paint_over(self, painter: QPainter, indexes: range) -> None:
        typesetter = self.typesetter
        for index in indexes:
            message, part, _ = typesetter.placed[index]
            if (
                part.kind == "tools"
                and not part.level
                and message not in (self._hovered, self.selected)
            ):
                painter.fillRect(
                    typesetter.shape(index).adjusted(0, -1, 2, 2), QColor(colors().page)
                )
        if self.selected is not None and (parts := typesetter.indexes_of(self.selected)):
            box = typesetter.shape(parts[0]).united(typesetter.shape(parts[-1]))
            paint_mark(painter, QRectF(self._footer.x() - 13, box.top() - 4, 3, box.height() + 8))

    def _hover(self, message: int | None) -> None:
        if message != self._hovered:
            self._hovered = message
            self.viewport().update()

    def _index_at(self, height: int) -> int:
        return self.typesetter.index_at(
            self.cursorForPosition(QPoint(self._footer.x(), height)).position()
        )

    def _anchor(self) -> tuple[int, float] | None:
        message = self.message_at(QPoint(0, 0))
        if message is None:
            return None
        top = self.typesetter.shape(self.typesetter.indexes_of(message)[0]).top()
        return message, top - self.verticalScrollBar().value()

    def _caret(self) -> QRectF:
        place = self.cursorRect(self.typesetter.end())
        return QRectF(place.x() + 3, place.y(), 4, place.height())

    def _lay_out(self) -> None:
        """Centre the reading column, and leave room below it for the footer."""
        width = min(COLUMN_WIDTH, self.width() - 2 * SIDE_MARGIN)
        left, height = (self.width() - width) // 2, self._footer.sizeHint().height()
        root = self.document().rootFrame()
        margins = root.frameFormat()
        margins.setLeftMargin(left)
        margins.setRightMargin(self.viewport().width() - left - width)
        margins.setTopMargin(_TOP_MARGIN)
        margins.setBottomMargin(_FOOTER_GAP + max(height, 26) + _BOTTOM_MARGIN)
        if margins != root.frameFormat():  # Setting it lays the whole document out again.
            root.setFrameFormat(margins)
        self._footer.setGeometry(left, self._footer.y(), width, height)
        if width != self.typesetter.styles.width:
            self.set_messages(
                self._messages, new_styles=TextStyles(width, self.typesetter.styles.zoom)
            )
        self._place_footer()

    def _place_footer(self) -> None:
        room = self.document().rootFrame().frameFormat().bottomMargin()
        bottom = self.document().size().height() - self.verticalScrollBar().value()
        self._footer.move(
            self._footer.x(), round(bottom - room + _FOOTER_GAP) if self._messages else _TOP_MARGIN
        )

    def _on_scroll(self, value: int) -> None:
        self._place_footer()
        if not self._is_updating:
            self.follows = value >= self.verticalScrollBar().maximum() - 2
            self.on_scrolled()

    def _keep_following(self) -> None:
        bar = self.verticalScrollBar()
        # The scroll bar is disabled and not hidden, so that the text does not move sideways.
        bar.setEnabled(bar.maximum() > 0)
        if self.follows:
            bar.setValue(bar.maximum())
