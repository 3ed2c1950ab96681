"""Changing a message where it stands in the transcript. The draft is left alone."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QFrame

from fireside.values.parts import Document
from fireside_gui.chat.attachment_chips import AttachmentChips, ask_for_attachments
from fireside_gui.chat.message_box import MessageBox
from fireside_gui.chat.transcript import Transcript
from fireside_gui.state.app_state import AppState
from fireside_gui.state.attachable import Attachable
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row


class MessageEditor(QFrame):
    """Edits a copy of a saved message, over a gap that the transcript leaves in its place."""

    def __init__(self, state: AppState, transcript: Transcript) -> None:
        super().__init__(transcript.viewport())
        self._state, self._transcript = state, transcript
        self._message: int | None = None
        self.box = MessageBox("Edited message")
        self._files = AttachmentChips(state, is_of_edit=True)
        self._attach = Button(
            "", self.ask_for_files, "flat", icon_name="plus", name="Attach files to this message"
        )
        hint = Label("The earlier version is kept.", "hint")
        hint.setMinimumWidth(1)
        cancel = Button("Cancel", state.chats.cancel_edit)
        save = Button("Save", self._save, "primary")
        buttons = row(self._attach, 4, hint, STRETCH, cancel, save)
        self._column = column(self._files, self.box, buttons, spacing=6, margins=(10, 12, 12, 10))
        self.setProperty("look", "composer")
        self.setLayout(self._column)
        self.setFocusProxy(self.box)
        self.hide()
        self.box.entered.connect(self._save)
        self.box.textChanged.connect(self._on_typed)
        self.box.files_given.connect(self.attach)
        self.box.long_text_pasted.connect(
            lambda text: state.chat.drafting.attach(Document("Pasted text", text), to_edit=True)
        )
        state.chats.signals.draft_changed.connect(self._refresh)
        state.prompt_preview.changed.connect(self._refresh)
        transcript.moved.connect(self._place)

    def ask_for_files(self) -> None:
        self.attach(ask_for_attachments(self))

    def attach(self, sources: Sequence[Attachable]) -> None:
        for source in sources:
            self._state.chats.attach(source, to_edit=True)

    def event(self, event: QEvent) -> bool:
        is_handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest and self._message is not None:
            height = self.height()
            self._make_room()
            if self.height() > height:
                self._transcript.reveal(self._message)
        return is_handled

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keep every key from the transcript underneath, which would scroll."""
        if event.key() == Qt.Key.Key_Escape:
            self._state.chats.cancel_edit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box.setFocus()

    def _on_typed(self) -> None:
        if edit := self._state.chat.outbox.edit:
            self._state.chat.drafting.set_edit(edit._replace(text=self.box.text()))
            self._transcript.reveal(edit.node.id)

    def _save(self) -> None:
        self._state.chats.readings.send_when_read(self._state.chat, self._state.chat.save_edit)

    def _refresh(self) -> None:
        outbox, before = self._state.chat.outbox, self._message
        edit = outbox.edit
        self._message = edit.node.id if edit else None
        if edit:
            self.box.takes_files = edit.node.role == "user"
            self._attach.setVisible(self.box.takes_files)
            self.box.show_text(edit.text)
            self._files.show_attachments(edit.changed)
        if self._message != before:
            self.setVisible(edit is not None)
            self._make_room()
            if edit:
                self._transcript.reveal(edit.node.id)
                self.setFocus()

    def _make_room(self) -> None:
        wanted = max(self._column.heightForWidth(self.width()), self.sizeHint().height())
        self._transcript.leave_gap(self._message, wanted)
        self._place()

    def _place(self) -> None:
        if self._message is None:
            return
        if gap := self._transcript.gap_on_screen():
            self.setGeometry(gap)
        else:  # Scrolled far away. Hiding would take the focus from the editor.
            self.move(0, -self.height())
