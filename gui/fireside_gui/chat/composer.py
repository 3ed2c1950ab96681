"""The composer: the message box, its attachments, and the Send or Stop button."""

import functools
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QMouseEvent
from PySide6.QtWidgets import QFileDialog, QFrame, QWidget

from fireside.values import wording
from fireside.values.parts import Document
from fireside_gui.chat.format_button import FormatButton
from fireside_gui.chat.message_box import MessageBox
from fireside_gui.chat.meter import ContextMeter
from fireside_gui.chat.reasoning_button import ReasoningButton
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, refill, row
from fireside_gui.widgets.flow import FlowLayout


class Composer(QFrame):
    """Shows the open chat's draft, and passes each change to the `Chat`."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._chips_shown: object = None
        self._flow = FlowLayout()
        self._flow.setContentsMargins(4, 0, 0, 0)
        self._files = frame(self._flow)
        self.box = MessageBox("Message", takes_files=True)
        self.problem = Label(look="problem", wrap=True)
        attach = Button("", self.ask_for_files, "flat", icon_name="plus", name="Attach files")
        self.reasoning = ReasoningButton(state.options, state.templates)
        self.format = FormatButton(state.formats, state.models)
        self.meter = ContextMeter(state)
        self.button = Button("Send", self._press, "primary", icon_name="send")
        self.button.setMinimumWidth(84)
        footer = FlowLayout()  # In a narrow window, Send goes on a line of its own.
        footer.setContentsMargins(0, 0, 0, 0)
        footer.addWidget(frame(row(attach, self.format, self.reasoning)))
        footer.addWidget(frame(row(STRETCH, self.meter, 4, self.button)))
        self.setProperty("look", "composer")
        self.setLayout(
            column(self._files, self.box, self.problem, footer, spacing=6, margins=(10, 12, 12, 10))
        )
        self.setFocusProxy(self.box)
        self.box.entered.connect(self._send)
        self.box.textChanged.connect(lambda: state.chat.type(self.box.text()))
        self.box.files_given.connect(state.take_files)
        self.box.long_text_pasted.connect(
            lambda text: state.chat.attach(Document("Pasted text", text))
        )
        state.chats.signals.draft_changed.connect(self._show_draft)
        for signal in (
            state.chats.signals.status_changed,
            state.prompt_preview.changed,
            state.templates.changed,
        ):
            signal.connect(self._refresh)
        self._show_draft()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box.setFocus()

    def ask_for_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Attach files")
        self._state.take_files([Path(name) for name in names], imports=False)

    def _press(self) -> None:
        if self._state.chat.is_working:
            self._state.stop()
        else:
            self._send()

    def _send(self) -> None:
        QGuiApplication.inputMethod().commit()
        if not self._state.chat.outbox.files_being_read:
            self._state.chat.send()

    def _show_draft(self) -> None:
        self.box.show_text(self._state.chat.outbox.draft.content)
        self._refresh()

    def _refresh(self) -> None:
        state, draft = self._state, self._state.chat.outbox.draft
        self.button.relabel(*(("Stop", "stop") if state.chat.is_working else ("Send", "send")))
        self.button.setEnabled(
            state.chat.is_working or (not draft.is_blank and not state.chat.outbox.files_being_read)
        )
        remote = state.models.remote
        self.box.setPlaceholderText(
            f"Message, sent to {remote.service.host}" if remote else "Message"
        )
        # A draft that would be refused says so before it is sent.
        self.problem.say(
            state.prompt_preview.problem[:300]
            if not draft.is_blank and not state.alerts.shown
            else ""
        )
        costs = [(each, state.prompt_preview.costs.get(each)) for each in draft.documents]
        if (costs, state.chat.outbox.files_being_read) != self._chips_shown:
            self._chips_shown = costs, state.chat.outbox.files_being_read
            status = Label("Reading…" if state.chat.outbox.files_being_read else "", "hint")
            refill(self._flow, [*(self._chip(*each) for each in costs), status])
            self._files.setVisible(bool(costs or state.chat.outbox.files_being_read))

    def _chip(self, attachment: Document, tokens: int | None) -> QWidget:
        name = self.fontMetrics().elidedText(attachment.name, Qt.TextElideMode.ElideMiddle, 200)
        cost = (
            wording.count(len(attachment.text), "character")
            if tokens is None
            else wording.count(tokens, "token")
        )
        remove = functools.partial(self._detach, attachment)
        return Button(f"{name} · {cost}  ×", remove, "chip", name=f"Remove {attachment.name}")

    def _detach(self, attachment: Document) -> None:
        self._state.chat.detach(attachment)
