"""Changing a message. It takes the composer's place, and leaves the draft alone."""

from PySide6.QtWidgets import QFrame

from fireside_gui.chat.message_box import MessageBox
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row


class MessageEditor(QFrame):
    """Edits a copy of a saved message. Saving starts a new branch with it."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self.box = MessageBox("Edited message", takes_files=False)
        hint = Label("The earlier version is kept as a branch.", "hint")
        hint.setMinimumWidth(1)
        cancel = Button("Cancel", state.chats.cancel_edit)
        buttons = row(4, hint, STRETCH, cancel, Button("Save", self._save, "primary"))
        self.setProperty("look", "composer")
        self.setLayout(column(self.box, buttons, spacing=6, margins=(10, 12, 12, 10)))
        self.setFocusProxy(self.box)
        self.box.entered.connect(self._save)
        self.box.textChanged.connect(self._on_typed)
        state.chats.signals.draft_changed.connect(self._refresh)

    def _on_typed(self) -> None:
        if edit := self._state.chat.outbox.edit:
            self._state.chat.set_edit(edit._replace(text=self.box.text()))

    def _save(self) -> None:
        self._state.chat.save_edit()

    def _refresh(self) -> None:
        if edit := self._state.chat.outbox.edit:
            self.box.show_text(edit.text)
