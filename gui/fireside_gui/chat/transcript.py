"""The transcript of the open chat."""

import time

from PySide6.QtCore import QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QKeyEvent,
    QResizeEvent,
)

from fireside.chats.records import Node
from fireside.values.errors import StorageError
from fireside_gui.chat.call_parts import spoken
from fireside_gui.chat.confidence.inspector import WordInspector
from fireside_gui.chat.decision_bar import DecisionBar
from fireside_gui.chat.finder import Finder
from fireside_gui.chat.pages import Pages
from fireside_gui.chat.pending import Pending
from fireside_gui.chat.picture_labels import PictureLabels
from fireside_gui.chat.transcript_actions import TranscriptActions
from fireside_gui.chat.transcript_view import Anchor, TranscriptView
from fireside_gui.state.alerts import Alert
from fireside_gui.state.answers import calls_at, is_only_calls, showing
from fireside_gui.state.app_state import AppState
from fireside_gui.text.assets import Assets
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.inline_thumbnails import InlineThumbnails

_NEAR_AN_END = 200
_READING_HEIGHT = 80
_AROUND_A_GAP = 8
_IDLE_PER_REFRESH = 4  # So a slow refresh happens less often.


class Transcript(TranscriptView):
    """Keeps a `TranscriptView` in step with the open chat, and moves through its messages."""

    moved = Signal()
    """The text has scrolled, or has been laid out anew."""

    def __init__(self, state: AppState) -> None:
        self.pending = Pending(state)
        self.assets = Assets(state, state.backend)
        super().__init__(self.assets, self.pending)
        self._state = state
        self._pages = Pages(state.chat, self.assets)
        self._chat_id = state.chat.record.id
        self._left_at: dict[str, tuple[Anchor | None, set[int]]] = {}
        """By chat: where it was being read, and which messages were unfolded."""
        self.finder = Finder(state, self, self._lay_out_message)
        self.pictures = PictureLabels(self, state)
        self.pictures.changed.connect(self.viewport().update)
        InlineThumbnails(self, self.pictures.at)
        self.message_actions = TranscriptActions(state, self, self.pictures, self._fold)
        self.decision = DecisionBar(state, self)
        self.words = WordInspector(state, self)
        self.words.branched.connect(self.go_to_latest)
        self.moved.connect(self.words.follow)
        self._next_refresh_at = 0.0
        self._latest = Button("Latest", self.go_to_latest, icon_name="chevron-down")
        self._latest.setParent(self)
        self._latest.hide()
        self._last_message: int | None = None
        self._later = QTimer(self, singleShot=True)
        self._later.timeout.connect(self._refresh)
        self._paging = QTimer(self, singleShot=True, interval=60)
        self._paging.timeout.connect(self._turn_page)
        self.setAccessibleName("Conversation")
        self.assets.arrived.connect(self._on_assets)
        self.verticalScrollBar().valueChanged.connect(self.moved)
        self.moved.connect(self.decision.follow)
        self.decision.room_changed.connect(self._refresh)
        signals = state.chats.signals
        signals.opened.connect(self._on_opened)
        signals.changed.connect(self._on_changed)
        signals.status_changed.connect(self._on_status)
        signals.replied.connect(self._announce)
        state.models.changed.connect(self._on_status)
        state.models.changed.connect(self._later.start)  # Not every model can continue a reply.
        state.tools.changed.connect(self._later.start)
        state.chats.hit_found.connect(self._show_hit)

    def target(self) -> Node | None:
        """Return the message that the menus act on: the marked one, or else the last."""
        branch = self._state.chat.branch
        if self.selected is not None:
            return branch.find(self.selected)  # Once it is deleted, no other takes its place.
        return next(reversed(branch.nodes), None)

    def go_to_latest(self) -> None:
        self._pages.go_to_end()
        self.follows, self.selected = True, None
        self._refresh()

    def go_to_decision(self) -> None:
        """Show the call that the user is asked about, and put the focus on its buttons."""
        if self._state.chat.calls.asked:
            self.go_to_latest()
            self.decision.take_focus()

    def set_zoom(self, zoom: int) -> None:
        super().set_zoom(zoom)
        self.moved.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_End:
            self.go_to_latest()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._offer_latest()
        self.moved.emit()

    def leave_gap(self, message: int | None, height: int) -> None:
        """Show an empty space in place of a message, for a widget to stand in."""
        gaps = {} if message is None else {message: height}
        if gaps != self._pages.gaps:
            self._pages.gaps = gaps
            self._refresh()

    def gap_on_screen(self) -> QRect | None:
        """Return the gap's place in the viewport, if its message is laid out."""
        return next((self.gap_in(message, "") for message in self._pages.gaps), None)

    def reveal(self, message: int) -> None:
        """Scroll as little as brings a message's gap into view, or else the end of it."""
        if self.gap_on_screen() is None:
            self._go_to(message)
        if gap := self.gap_on_screen():
            bar, below = self.verticalScrollBar(), gap.bottom() - self.viewport().height()
            bar.setValue(
                bar.value() + max(below + _AROUND_A_GAP, min(0, gap.top() - _AROUND_A_GAP))
            )

    def move_mark(self, distance: int) -> None:
        """Mark the message before or after, for the keyboard. Past the last, none is marked.

        Unless the view is at its end, the first mark goes to the message that is being read.
        """
        if self.target() is None:
            self.selected = None
        bar = self.verticalScrollBar()
        if self.selected is None and (bar.value() < bar.maximum() or self._pages.has_later):
            self.selected, distance = self.message_at(QPoint(0, _READING_HEIGHT)), 0
        branch, node = self._state.chat.branch, self.target()
        if node is None:
            return
        if branch.place(node.id) == 0:
            branch.read_earlier()
        at = max(0, branch.place(node.id) + distance + (self.selected is None))
        if at < len(branch.nodes) and is_only_calls(branch.nodes, at):
            at += 1 if distance >= 0 or not at else -1  # Its calls show with their results.
        self.mark(branch.nodes[at].id if at < len(branch.nodes) else None)
        if self.selected is not None:
            self._go_to(self.selected)
            node = branch.nodes[at]
            self._announce(self.pictures.spoken(node) + spoken(node, calls_at(branch.nodes, at)))

    def on_scrolled(self) -> None:
        self.follows &= not self._pages.has_later
        self._paging.start()
        self._offer_latest()

    def _offer_latest(self) -> None:
        bar, button = self.verticalScrollBar(), self._latest
        button.adjustSize()
        button.move((self.width() - button.width()) // 2, self.height() - button.height() - 8)
        is_far = self._pages.has_later or bar.maximum() - bar.value() > self.height()
        button.setVisible(is_far and not self._pages.gaps)  # It would cover the editor.

    def _turn_page(self) -> None:
        bar = self.verticalScrollBar()
        if bar.isSliderDown():
            self._paging.start()
        elif bar.value() < _NEAR_AN_END and self._pages.has_earlier:
            try:
                self._pages.add_earlier()
            except StorageError as error:
                self._state.alerts.show(Alert(str(error)))
            self._refresh()
        elif bar.value() > bar.maximum() - _NEAR_AN_END and self._pages.has_later:
            self._pages.add_later()
            self._refresh()

    def _on_opened(self) -> None:
        """Show the chat where it was left, or else at its end."""
        chat = self._state.chat
        self._left_at[self._chat_id] = self.anchor(), self._pages.unfolded
        self._chat_id, self._pages = chat.record.id, Pages(chat, self.assets)
        anchor, self._pages.unfolded = self._left_at.pop(self._chat_id, (None, set()))
        self._last_message = chat.branch.nodes[-1].id if chat.branch.nodes else None
        self.follows, self.selected = True, None
        self._paging.stop()
        self.clear_selection()
        try:
            is_back = anchor and self._pages.return_to(anchor.message)
        except StorageError as error:
            is_back = False
            self._state.alerts.show(Alert(str(error)))
        self._refresh()
        if anchor and is_back:
            self.scroll_to(anchor)

    def _on_changed(self) -> None:
        chat = self._state.chat
        last = next(reversed(chat.branch.nodes), None)
        if chat.run and last and last.role == "user" and last.id != self._last_message:
            if self._pages.has_later:
                self._pages.go_to_end()
            self._pages.trim()
            self.follows, self.selected = True, None
        self._last_message = last.id if last else None
        wait = self._next_refresh_at - time.monotonic() if chat.run and chat.run.node else 0
        if wait <= 0:
            self._refresh()
        elif not self._later.isActive():
            self._later.start(round(wait * 1000))

    def _refresh(self) -> None:
        began = time.monotonic()
        self._later.stop()
        self.set_messages(self._pages.messages(self.decision.room))
        self._offer_latest()
        self.moved.emit()
        self._next_refresh_at = began + _IDLE_PER_REFRESH * min(0.1, time.monotonic() - began)

    def _on_status(self) -> None:
        chat, run = self._state.chat, self._state.chat.run
        self.has_caret = bool(run and run.node and not run.progress)
        is_new = self._state.models.is_ready and not chat.branch.nodes
        self.greeting = "What’s on your mind?" if is_new else ""
        self.viewport().update()

    def _on_assets(self) -> None:
        self._pages.drop_incomplete()
        self.typesetter.forget_incomplete()
        self._refresh()

    def _go_to(self, message: int) -> None:
        self._pages.go_to(message)
        self._refresh()
        self.scroll_to(Anchor(message, _READING_HEIGHT))

    def _lay_out_message(self, message: int, unfolds: bool) -> None:
        if unfolds:
            self._pages.unfolded.add(message)
            self._refresh()
        elif not self.typesetter.indexes_of(message):
            self._go_to(message)

    def _show_hit(self, message: int, query: str) -> None:
        branch = self._state.chat.branch
        if not branch.find(message):
            return
        node, text = showing(branch.nodes, branch.place(message), query)
        if node.role != "assistant":
            self._pages.unfolded.add(node.id)
        self.mark(node.id)
        self._go_to(node.id)
        if not (indexes := self.typesetter.indexes_of(node.id)):
            return
        found = self.document().find(text, self.typesetter.placed[indexes[0]].start)
        if not found.isNull() and self.typesetter.index_at(found.position()) in indexes:
            self.setTextCursor(found)
            self.bring_into_view(found.selectionStart(), found.selectionEnd())

    def _fold(self, node: Node) -> None:
        self._pages.unfolded ^= {node.id}
        if self._state.chat.run:  # Reasoning that is being written is followed.
            self._refresh()
        else:
            with self.staying_in_place():
                self._refresh()

    def _announce(self, text: str) -> None:
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))
