"""The card beside a word: how likely it was, its alternatives, and a box for the user's own."""

import functools
from typing import NamedTuple

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QEnterEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QLineEdit, QWidget

from fireside.chats.probabilities import Token
from fireside.chats.records import Node
from fireside.values.logprobs import Alternative
from fireside_gui.chat.confidence import wording
from fireside_gui.chat.confidence.legend import CAVEAT
from fireside_gui.chat.confidence.option_list import OptionList, Row
from fireside_gui.documents.names import shortened
from fireside_gui.state.word_branch import chosen, options_at, typed, why_not_chosen
from fireside_gui.state.words import Word, text_in
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, literal, row

_WIDTH, _MARGIN = 380, 6
_MOST_TOKENS, _LONGEST_TITLE, _LONGEST_START = 5, 24, 12
_HINT = f"Choose one, and the reply goes on from it as a new version. {CAVEAT}"
_STEPS = {Qt.Key.Key_Left.value: -1, Qt.Key.Key_Right.value: 1}


class Subject(NamedTuple):
    """A word, with its tokens and the few before it that leave no mark, such as a line break."""

    node: Node
    word: Word
    tokens: list[Token]
    own: range
    """The indexes of the word's own among them."""


class WordCard(QFrame):
    """Lists the alternatives to one token: at first, the least likely one of the word."""

    decided = Signal(object)
    """Carries a `Choice`."""
    stepped = Signal(int)
    changed = Signal()
    """It has gone to another token of the word, or refused a choice."""
    dismissed = Signal()
    pointed_at = Signal(bool)
    _subject: Subject

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._at = self._first_button = 0
        self._options: list[Alternative] = []
        self.title, self.chance = Label(look="strong"), Label(look="hint")
        self.tokens = [
            Button("", functools.partial(self._on_button, number), "choice", name="Token")
            for number in range(_MOST_TOKENS)
        ]
        for each in self.tokens:  # Shift and the arrows are their keys.
            each.setCheckable(True)
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            each.setMinimumWidth(1)
        self._token_row = frame(row(*self.tokens, STRETCH, spacing=2))
        self.list = OptionList()
        self.own = QLineEdit(placeholderText="Type your own word")
        self.own.setAccessibleName("Your own word")
        self.hint = Label(_HINT, "hint", wrap=True)
        inset = (8, 0, 8, 0)
        heading = row(self.title, STRETCH, self.chance, margins=inset)
        parts = (heading, self._token_row, self.list, self.own, row(self.hint, margins=inset))
        self.setLayout(column(*parts, spacing=6, margins=(6, 10, 6, 9)))
        self.setProperty("look", "floating")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setAccessibleName("Alternatives to a word")
        self.setFocusProxy(self.list)
        self.list.picked.connect(self._pick)
        self.own.returnPressed.connect(self._take_own)
        self.hide()

    @property
    def has_focus(self) -> bool:
        return self.isVisible() and self.isAncestorOf(self.window().focusWidget() or self.window())

    @property
    def spoken(self) -> str:
        options = "; ".join(each.description for each in self.list.rows)
        problem = self.hint.text() if self.hint.text() != _HINT else ""
        return problem or f"{self.title.text()}, {self.chance.text()}. {options}."

    def present(self, subject: Subject) -> None:
        self._subject, word = subject, subject.word
        text = text_in(subject.node.message, word.section)[word.start : word.stop]
        self.title.setText(shortened(text, _LONGEST_TITLE))
        is_typed = word.probability is None
        chance = "typed by you" if is_typed else f"{wording.percent(word.probability)} likely"
        self.chance.setText(chance)
        self.own.clear()
        tokens = subject.tokens
        self._show_token(
            min(subject.own, key=lambda at: (not tokens[at].is_chosen, tokens[at].logprob or 0))
        )

    def stand_by(self, word: QRect) -> None:
        """Stand below a place in the window or, with no room there, above it."""
        window, height = self.window().rect(), self.heightForWidth(_WIDTH)
        top = word.bottom() + _MARGIN
        if top + height > window.bottom() - _MARGIN:
            top = max(0, word.top() - height - _MARGIN // 2)
        left = max(0, min(word.left() - 3 * _MARGIN, window.right() - _WIDTH - _MARGIN))
        self.setGeometry(left, top, _WIDTH, height)
        self.show()
        self.raise_()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step, text = _STEPS.get(event.key()), event.text()
        if event.key() == Qt.Key.Key_Escape:
            self.dismissed.emit()
        elif self.own.hasFocus():
            if event.key() == Qt.Key.Key_Up:
                self.list.setFocus()
        elif step and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            if self._at + step in range(len(self._subject.tokens)):
                self._show_token(self._at + step)
                self.changed.emit()
        elif step:
            self.stepped.emit(step)
        elif text.isprintable() and text.strip():
            self.own.setFocus()
            QApplication.sendEvent(self.own, event)

    def enterEvent(self, _event: QEnterEvent) -> None:
        self.pointed_at.emit(True)

    def leaveEvent(self, _event: QEvent) -> None:
        self.pointed_at.emit(False)

    def _on_button(self, number: int) -> None:
        self._show_token(self._first_button + number)
        self.list.setFocus()
        self.changed.emit()

    def _show_token(self, at: int) -> None:
        node, word, tokens, _ = self._subject
        self._at, token = at, tokens[at]
        before = text_in(node.message, word.section)[word.start : token.start]
        before = f"…{before[-_LONGEST_START:]}" if len(before) > _LONGEST_START else before
        self._options = options_at(token)
        if token.logprob is None:
            self._options.insert(0, Alternative(token.bytes, 0))
        self.list.fill([self._row(each, token, before) for each in self._options])
        self._label_tokens()
        self._say(_HINT, "hint")

    def _row(self, option: Alternative, token: Token, before: str) -> Row:
        is_written = wording.is_written(option, token)
        return Row(
            wording.title_of(option, before),
            wording.spoken(option, before),
            wording.probability_of(token.logprob if is_written else option.logprob),
            wording.note_on(option, token),
            is_written,
            is_possible=not why_not_chosen(self._subject.word.section, token, option),
        )

    def _label_tokens(self) -> None:
        tokens = self._subject.tokens
        first = max(0, min(self._at - _MOST_TOKENS // 2, len(tokens) - _MOST_TOKENS))
        self._first_button = first
        self._token_row.setVisible(len(tokens) > 1)
        for at, button in enumerate(self.tokens, first):
            button.setVisible(at < len(tokens))
            button.setChecked(at == self._at)
            if at < len(tokens):
                spelling = shortened(wording.visible(tokens[at].bytes), _LONGEST_START)
                chance = wording.percent(wording.probability_of(tokens[at].logprob))
                button.setText(literal(f"{spelling}\n{chance}"))
                button.setAccessibleName(f"Token {spelling}, {chance}")

    def _pick(self, number: int) -> None:
        node, word, tokens, own = self._subject
        token, option = tokens[self._at], self._options[number]
        if why := why_not_chosen(word.section, token, option):
            self._say(why, "problem")
            self.changed.emit()
        elif token.logprob is None and not number:
            self.decided.emit(typed(node, word, tokens[own.start], option.token))
        else:
            self.decided.emit(chosen(node, word.section, token, option))

    def _take_own(self) -> None:
        node, word, tokens, own = self._subject
        if (words := self.own.text()).strip():
            self.decided.emit(typed(node, word, tokens[own.start], words))

    def _say(self, text: str, look: str) -> None:
        self.hint.setText(text)
        if look != self.hint.property("look"):
            self.hint.setProperty("look", look)
            self.hint.style().polish(self.hint)
