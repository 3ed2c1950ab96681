"""A list of short texts, such as reverse prompts."""

import functools
import re

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import Button, refill
from fireside_gui.widgets.flow import FlowLayout

_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\\\": "\\"}
_SPELLINGS = str.maketrans({character: escape for escape, character in _ESCAPES.items()})


def spelled(text: str) -> str:
    """Return `text` as it is typed here, with `\\n` for a line break."""
    return text.translate(_SPELLINGS)


class ChipList(QFrame):
    """Shows each text as a removable chip, followed by a field for adding another."""

    changed = Signal(list)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.texts: list[str] = []
        self.widest = 150
        """A text that is wider, in pixels, is elided."""
        self.entry = QLineEdit(placeholderText="Add…")
        self.entry.setMinimumWidth(60)
        self.entry.setProperty("look", "bare")
        self.entry.setAccessibleName(f"Add to {name}")
        self.entry.setToolTip("Enter adds it. Write \\n for a line break.")
        self.entry.editingFinished.connect(self.commit)
        self.entry.installEventFilter(self)
        self._flow = FlowLayout()
        self._flow.setContentsMargins(8, 7, 8, 7)
        self.setLayout(self._flow)
        self.setProperty("look", "card")
        self.setAccessibleName(name)
        self.set_texts([])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The field has no border of its own, so the frame shows its focus."""
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self.setProperty("focused", event.type() == QEvent.Type.FocusIn)
            self.style().polish(self)
            self.update()
        return False

    def set_texts(self, texts: list[str]) -> None:
        self.texts = list(dict.fromkeys(texts))
        chips = [self._chip(text) for text in self.texts]
        refill(self._flow, [*chips, self.entry])

    def commit(self) -> None:
        """Add what has been typed."""
        if typed := self.entry.text():
            self.entry.clear()
            self._change(
                [*self.texts, re.sub(r"\\[nt\\]", lambda match: _ESCAPES[match[0]], typed)]
            )

    def _chip(self, text: str) -> QWidget:
        remove = functools.partial(self._change, [each for each in self.texts if each != text])
        mode = Qt.TextElideMode.ElideRight
        shown = self.fontMetrics().elidedText(spelled(text), mode, self.widest)
        chip = Button(f"{shown} ×", remove, "chip", name=f"Remove {spelled(text)}")
        chip.setFont(font(-2, fixed=True))
        return chip

    def _change(self, texts: list[str]) -> None:
        if self.isAncestorOf(self.window().focusWidget() or self.window()):
            self.entry.setFocus()  # The chip that has the focus is about to go.
        self.set_texts(texts)
        self.changed.emit(self.texts)
