"""Changing a message. It takes the composer's place, and leaves the draft alone."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QFrame

from fireside.chats.records import Node
from fireside_gui.chat.message_box import MessageBox
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row


class MessageEditor(QFrame):
    """An unfinished edit waits in its chat while another chat is open."""

    changed = Signal()

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._edits: dict[str, tuple[Node, str]] = {}
        self.box = MessageBox("Edited message", takes_files=False)
        hint = Label("The earlier version is kept as a branch.", "hint")
        hint.setMinimumWidth(1)
        buttons = row(
            4, hint, STRETCH, Button("Cancel", self.cancel), Button("Save", self._save, "primary")
        )
        self.setProperty("look", "composer")
        self.setLayout(column(self.box, buttons, spacing=6, margins=(10, 12, 12, 10)))
        self.setFocusProxy(self.box)
        self.box.entered.connect(self._save)
        self.box.textChanged.connect(self._remember)
        state.chats.signals.opened.connect(self._refresh)

    @property
    def is_editing(self) -> bool:
        return self._chat_id in self._edits

    def begin(self, node: Node) -> None:
        self._edits[self._chat_id] = node, node.text
        self._refresh()

    def cancel(self) -> None:
        self._edits.pop(self._chat_id, None)
        self._refresh()

    @property
    def _chat_id(self) -> str:
        return self._state.chat.record.id

    def _remember(self) -> None:
        if self.is_editing:
            self._edits[self._chat_id] = self._edits[self._chat_id][0], self.box.text()

    def _save(self) -> None:
        node, text = self._edits[self._chat_id]
        if text.strip() or node.attachments:
            if text != node.text:
                self._state.chat.edit(node, text)
            self.cancel()

    def _refresh(self) -> None:
        if self.is_editing:
            self.box.setPlainText(self._edits[self._chat_id][1])
            self.box.moveCursor(QTextCursor.MoveOperation.End)
        self.changed.emit()
