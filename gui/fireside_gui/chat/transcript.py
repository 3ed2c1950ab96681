"""The scrolling view of the chat."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRectF, Qt, QTimer, QUrl
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QColor,
    QCursor,
    QGuiApplication,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QTextBrowser, QToolTip

from fireside_gui.chat.parts import divider, parts_of
from fireside_gui.chat.pending import Pending
from fireside_gui.chat.typesetter import Typesetter
from fireside_gui.state.app_state import AppState
from fireside_gui.state.chat import Item
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import COLUMN_WIDTH, font

SIDE_MARGIN = 24
_TOP_MARGIN, _PENDING_GAP, _BOTTOM_MARGIN = 34, 16, 12
_FRAME_MS = 33


class Transcript(QTextBrowser):
    """One document, so that text can be selected across messages. Shapes are painted behind it."""

    def __init__(self, state: AppState) -> None:
        super().__init__(openLinks=False)
        self._chat, self._models = state.chat, state.models
        self._typesetter = Typesetter(self.document())
        self._unfolded: set[Item] = set()
        self._first_stale: int | None = None
        self._follows = True
        self._timer = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self.pending = Pending(state)
        self.pending.setParent(self.viewport())
        self.pending.installEventFilter(self)
        self.setAccessibleName("Conversation")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._timer.timeout.connect(self._flush)
        self.anchorClicked.connect(self._follow_link)
        self.verticalScrollBar().valueChanged.connect(self._on_scroll)
        self.verticalScrollBar().rangeChanged.connect(self._keep_following)
        self.document().documentLayout().documentSizeChanged.connect(self._place_pending)
        state.chat.items_changed.connect(self._on_items_changed)
        state.chat.status_changed.connect(self.viewport().update)
        state.chat.replied.connect(self._announce)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_greeting(painter)
            painter.setPen(Qt.PenStyle.NoPen)
            self._paint_caret(painter)
            self._paint_bubbles(painter)
        super().paintEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._lay_out()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange:
            self._set_anew()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and watched is self.pending:
            self._lay_out()
        return super().eventFilter(watched, event)

    def _on_items_changed(self, index: int) -> None:
        items = self._chat.items
        if index == len(items) - 1 and items[index].role == "user":
            self._follows, index = True, max(0, index - 1)  # The reply before it is no longer last.
        self._first_stale = index if self._first_stale is None else min(index, self._first_stale)
        if not self._timer.isActive():  # The first piece shows at once; the rest wait for a frame.
            self._flush()

    def _flush(self) -> None:
        first, self._first_stale = self._first_stale, None
        if first is None:
            return
        items = [
            parts_of(
                item,
                is_unfolded=item in self._unfolded,
                is_writing=self._is_writing(item),
                is_last=item is self._chat.items[-1],
            )
            for item in self._chat.items[first:]
        ]
        if (dropped := self._chat.dropped) and dropped[-1] in self._chat.items[first:]:
            last = self._chat.items.index(dropped[-1])
            items[last - first].append(divider(len(dropped), len(dropped) <= last))
        caret = self._caret()
        if self._typesetter.update(first, items):
            self.viewport().update()
        else:  # Only text was added. Painting the whole view would take a core from the model.
            self.viewport().update(caret.toAlignedRect())
            self.viewport().update(self._caret().toAlignedRect())
        self._keep_following()
        self._timer.start()

    def _is_writing(self, item: Item) -> bool:
        return self._chat.is_replying and item is self._chat.items[-1] and not item.outcome

    def _set_anew(self, first: int = 0, *, restyle: bool = True) -> None:
        position, follows = self.verticalScrollBar().value(), self._follows
        if restyle:
            self._typesetter.clear()
        self._first_stale = (
            min(first, self._first_stale or 0) if self._first_stale is not None else first
        )
        self._flush()
        self._follows = follows
        self.verticalScrollBar().setValue(
            self.verticalScrollBar().maximum() if follows else position
        )

    def _lay_out(self) -> None:
        """Centre the reading column, and leave room below it for what is pending."""
        width = min(COLUMN_WIDTH, self.width() - 2 * SIDE_MARGIN)
        left = (self.width() - width) // 2
        height = self.pending.sizeHint().height()
        root = self.document().rootFrame()
        margins = root.frameFormat()
        margins.setLeftMargin(left)
        margins.setRightMargin(self.viewport().width() - left - width)
        margins.setTopMargin(_TOP_MARGIN)
        margins.setBottomMargin(_PENDING_GAP + height + _BOTTOM_MARGIN)
        if margins != root.frameFormat():
            root.setFrameFormat(margins)
        self.pending.setGeometry(left, self.pending.y(), width, height)
        if width != self._typesetter.width:
            self._typesetter.width = width
            self._set_anew()
        self._place_pending()

    def _place_pending(self) -> None:
        bottom = int(self.document().size().height()) - self.verticalScrollBar().value()
        top = bottom - _BOTTOM_MARGIN - self.pending.height() if self._chat.items else _TOP_MARGIN
        self.pending.move(self.pending.x(), top)

    def _on_scroll(self, value: int) -> None:
        self._follows = value >= self.verticalScrollBar().maximum() - 2
        self._place_pending()

    def _keep_following(self) -> None:
        # The bar keeps its room when idle, or the column would jump as the text grows.
        self.verticalScrollBar().setEnabled(self.verticalScrollBar().maximum() > 0)
        if self._follows:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())

    def _follow_link(self, link: QUrl) -> None:
        index = int(link.path())
        if index >= len(self._chat.items):
            return
        item = self._chat.items[index]
        match link.scheme():
            case "copy":
                QGuiApplication.clipboard().setText(item.text)
                QToolTip.showText(QCursor.pos(), "Copied", self)
            case "pin":
                self._chat.toggle_pin(index)
            case "continue":
                self._chat.continue_reply()
            case "enlarge":
                self._models.engine_requested.emit()
            case "fold":
                self._unfolded ^= {item}
                self._set_anew(index, restyle=False)

    def _announce(self, text: str) -> None:
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def _paint_greeting(self, painter: QPainter) -> None:
        if self._models.is_ready and not self._chat.items:
            painter.setFont(font(8))
            painter.setPen(QColor(colors().quiet))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "What’s on your mind?")

    def _paint_bubbles(self, painter: QPainter) -> None:
        top = self.cursorForPosition(QPoint(0, -_TOP_MARGIN)).position()
        bottom = self.cursorForPosition(
            QPoint(self.width(), self.height() + _TOP_MARGIN)
        ).position()
        painter.translate(0, -self.verticalScrollBar().value())
        painter.setBrush(QColor(colors().bubble))
        for shape in self._typesetter.bubbles(top, bottom):
            painter.drawRoundedRect(shape, 16, 16)

    def _paint_caret(self, painter: QPainter) -> None:
        chat = self._chat
        if chat.is_replying and not chat.progress and self._is_writing(chat.items[-1]):
            caret = self._caret()
            if chat.items[-1].role == "user":  # Nothing to show yet: mark where it will begin.
                caret.moveTo(self.pending.x(), caret.bottom() + 27)
            painter.setBrush(QColor(colors().accent))
            painter.drawRoundedRect(caret, 1, 1)

    def _caret(self) -> QRectF:
        place = self.cursorRect(self._typesetter.end())
        return QRectF(place.x() + 3, place.y(), 4, place.height())
