"""Reaching the words of a shaded reply, by pointer and by keyboard."""

import functools
import itertools
from collections.abc import Iterable

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QWidget

from fireside.chats.records import Node
from fireside_gui.chat.confidence.bands import UNSURE, is_unsure
from fireside_gui.chat.confidence.shading import Shading, ShownWord
from fireside_gui.chat.confidence.word_card import Subject, WordCard
from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.state.alerts import Alert
from fireside_gui.state.app_state import AppState
from fireside_gui.state.word_branch import Choice

_POINTING_MS = 350
_MOST_UNSEEN_TOKENS = 2


class WordInspector(QObject):
    """Pointing shows a word's card. A click or a key gives it the focus, and then it stays."""

    left = Signal()
    """The card had the focus, and has closed."""
    branched = Signal()

    def __init__(self, state: AppState, view: TranscriptView) -> None:
        super().__init__(view)
        self.shading = Shading(view, lambda: state.chat)
        self._state, self._view = state, view
        self._pointer: QPoint | None = None
        self._word_box = QRect()
        """Where the card's word is in the viewport."""
        self._rest = QTimer(self, singleShot=True, interval=_POINTING_MS)
        self._rest.timeout.connect(self._follow_pointer)
        state.chats.signals.opened.connect(self.close)
        state.chats.signals.opened.connect(self.shading.forget)
        view.viewport().installEventFilter(self)

    @functools.cached_property
    def card(self) -> WordCard:
        """It belongs to the window, since the transcript may be too low to hold it."""
        card, app = WordCard(self._view.window()), QApplication.instance()
        assert isinstance(app, QApplication)
        card.decided.connect(self._branch)
        card.stepped.connect(lambda step: self.move(None, step))
        card.changed.connect(self._on_card_changed)
        card.dismissed.connect(self.close)
        card.pointed_at.connect(lambda is_in: self._rest.stop() if is_in else self._rest.start())
        app.focusChanged.connect(self._on_focus)
        return card

    def move(self, node: Node | None, step: int, *, to_unsure: bool = False) -> None:
        """Go to the next word, or the one before. With no card open, begin at an end of `node`."""
        chat, words = self._state.chat, self._words_from(node, step)
        if to_unsure:
            words = (it for it in words if is_unsure(it.word))
        if found := next(iter(words), None):
            self._view.bring_into_view(*found.positions)
            self._open(found, takes_focus=True)
        elif self.shading.focus:
            self._announce(f"There is no {'unsure ' * to_unsure}word beyond this one.")
        elif to_unsure and node and node.probabilities and not chat.confidence.scoring:
            text = f"No word of this reply is under {UNSURE:.0%}."
            self._state.alerts.show(Alert(text, is_error=False))

    def follow(self) -> None:
        """Keep the card by its word while the text moves, or close it if the word is gone."""
        if not (focus := self.shading.focus):
            return
        shown = self.shading.again(focus)
        box = self._box(shown) if shown else QRect()
        if not box.intersects(self._view.viewport().rect()):
            self.close()
        elif self.card.has_focus:
            self.shading.focus = shown
            self._place(box)
        elif box.topLeft() != self._word_box.topLeft():
            self.close()

    def close(self) -> None:
        self._rest.stop()
        if self.shading.focus:
            self.shading.focus = None
            if self.card.has_focus:
                self.left.emit()
            self.card.hide()
            bar = self._view.verticalScrollBar()
            self._view.follows = bar.value() == bar.maximum()
            self._view.on_scrolled()
            self._view.viewport().update()

    def eventFilter(self, _viewport: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Hide:
            self.close()
        elif kind == QEvent.Type.Leave and (self._pointer or self.shading.focus):
            self._pointer = None
            self._rest.start()
        elif isinstance(event, QMouseEvent) and self._state.chat.confidence.is_on:
            self._on_mouse(event)
        return False

    def _on_mouse(self, event: QMouseEvent) -> None:
        view, point = self._view, event.position().toPoint()
        self._pointer = None if event.buttons() else point
        if event.type() == QEvent.Type.MouseMove:
            self._rest.start()
        elif event.type() != QEvent.Type.MouseButtonRelease:
            self.close()
        elif event.button() == Qt.MouseButton.LeftButton:
            is_plain_click = not (view.textCursor().hasSelection() or view.anchorAt(point))
            if is_plain_click and (shown := self.shading.at(point)):
                self._open(shown, takes_focus=True)

    def _follow_pointer(self) -> None:
        focus = self.shading.focus
        if focus and (self.card.has_focus or self.card.underMouse()):
            return
        if not (shown := self.shading.at(self._pointer) if self._pointer else None):
            self.close()
        elif not (focus and focus.key == shown.key):
            self._open(shown, takes_focus=False)

    def _on_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        if old and new and self.card.isAncestorOf(old) and not self.card.isAncestorOf(new):
            self.close()

    def _words_from(self, node: Node | None, step: int) -> Iterable[ShownWord]:
        if focus := self.shading.focus and self.shading.again(self.shading.focus):
            return self.shading.beyond(focus, step)
        chat, typesetter = self._state.chat, self._view.typesetter
        if node is None:
            return ()
        ids = [each.id for each in chat.confidence.replies_with(node)]
        if ids and not chat.confidence.shows_answer(node):
            chat.confidence.toggle(node)
        indexes = [index for each in ids for index in typesetter.indexes_of(each)][::step]
        words = self.shading.walk(indexes[0], step) if indexes else ()
        return itertools.takewhile(lambda shown: shown.node.id in ids, words)

    def _open(self, shown: ShownWord, *, takes_focus: bool) -> None:
        self.shading.focus = shown
        self.card.present(self._subject(shown))
        self._place(self._box(shown))
        self._view.viewport().update()
        if takes_focus:
            self._view.follows = False  # A reply that is being written would carry the word away.
            self.card.setFocus()
            self._announce(self.card.spoken)

    def _subject(self, shown: ShownWord) -> Subject:
        word, probabilities = shown.word, self._state.chat.confidence.of(shown.node)
        assert probabilities
        before = next(self.shading.beyond(shown, -1), None)
        seen = before.word.tokens.stop if before and before.key[:2] == shown.key[:2] else 0
        unseen = min(max(0, word.tokens.start - seen), _MOST_UNSEEN_TOKENS)
        tokens = probabilities.tokens(word.section)[word.tokens.start - unseen : word.tokens.stop]
        return Subject(shown.node, word, tokens, range(unseen, len(tokens)))

    def _box(self, shown: ShownWord) -> QRect:
        """Return a word's place in the viewport."""
        boxes = (each.toAlignedRect() for each in shown.in_document())
        whole = functools.reduce(QRect.united, boxes, QRect())
        return whole.adjusted(0, 0, 1, 0).translated(0, -self._view.verticalScrollBar().value())

    def _place(self, box: QRect) -> None:
        self._word_box = box
        self.card.stand_by(
            box.translated(self._view.viewport().mapTo(self.card.window(), QPoint()))
        )

    def _on_card_changed(self) -> None:
        self._place(self._word_box)
        self._announce(self.card.spoken)

    def _branch(self, choice: Choice) -> None:
        if shown := self.shading.focus:
            self.close()
            self._state.chat.confidence.branch_from(shown.node, choice, self.branched.emit)

    def _announce(self, text: str) -> None:
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self._view, text))
