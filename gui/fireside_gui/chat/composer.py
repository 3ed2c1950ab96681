"""The composer: the message box, its attachments, and the Send or Stop button."""

import functools
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QMouseEvent, QTextCursor
from PySide6.QtWidgets import QFrame

from fireside.values.parts import Document
from fireside_gui.chat.attachment_chips import AttachmentChips, ask_for_attachments
from fireside_gui.chat.collections_button import CollectionsButton
from fireside_gui.chat.compare_menu import CompareButton
from fireside_gui.chat.format_button import FormatButton
from fireside_gui.chat.message_box import MessageBox
from fireside_gui.chat.meter import ContextMeter
from fireside_gui.chat.reasoning_button import ReasoningButton
from fireside_gui.chat.tools_button import ToolsButton
from fireside_gui.state.app_state import AppState
from fireside_gui.state.recall import Recall
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, row
from fireside_gui.widgets.flow import FlowLayout

_Key = Qt.Key


class Composer(QFrame):
    """Shows the open chat's draft, and passes each change to the `Chat`."""

    page_turned = Signal(int)
    """Carries -1 for Page Up, and 1 for Page Down."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._recall = Recall()
        self._files = AttachmentChips(state)
        self.box = MessageBox("Message")
        self.box.installEventFilter(self)
        self.problem = Label(look="problem", wrap=True)
        attach = Button("", self.ask_for_files, "flat", icon_name="plus", name="Attach files")
        self.reasoning = ReasoningButton(state.options, state.templates)
        self.format = FormatButton(state.formats, state.models)
        self.collections = CollectionsButton(state.collections)
        self.tools = ToolsButton(state.tools, state.tool_costs)
        self.meter = ContextMeter(state)
        self.compare = CompareButton(state)
        self.button = Button("Send", self._press, "primary", icon_name="send")
        self.button.setMinimumWidth(84)
        footer = FlowLayout()  # In a narrow window, it takes a second line.
        footer.setContentsMargins(0, 0, 0, 0)
        for control in (attach, self.collections, self.tools, self.format, self.reasoning):
            footer.addWidget(control)
        footer.addWidget(frame(row(STRETCH, self.meter, self.compare, self.button)))
        self.setProperty("look", "composer")
        self.setLayout(
            column(self._files, self.box, self.problem, footer, spacing=6, margins=(10, 12, 12, 10))
        )
        self.setFocusProxy(self.box)
        self.box.entered.connect(self._send)
        self.box.textChanged.connect(lambda: state.chat.drafting.type(self.box.text()))
        self.box.files_given.connect(state.take_files)
        self.box.long_text_pasted.connect(
            lambda text: state.chat.drafting.attach(Document("Pasted text", text))
        )
        state.chats.readings.pages_asked.connect(self._ask_for_pages)
        state.chats.signals.draft_changed.connect(self._show_draft)
        for signal in (
            state.chats.signals.status_changed,
            state.prompt_preview.changed,
            state.templates.changed,
            state.models.changed,
        ):
            signal.connect(self._refresh)
        self._show_draft()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        if event.text().strip() and event.text().isprintable():
            self._state.tools.prepare(self._state.tools.chosen)
        return not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier and self._take(event)

    def ask_for_files(self) -> None:
        self._state.take_files(ask_for_attachments(self), imports=False)

    def _ask_for_pages(self, path: Path, total: int, to_edit: bool) -> None:
        from fireside_gui.chat.pages_dialog import PagesDialog

        attach = functools.partial(self._state.chats.attach, to_edit=to_edit)
        PagesDialog(self.window(), path, total, attach).open()

    def _take(self, event: QKeyEvent) -> bool:
        """Handle a key that leads out of the box, unless the box has a use for it."""
        step = -1 if event.key() in (_Key.Key_Up, _Key.Key_PageUp) else 1
        if event.key() in (_Key.Key_Up, _Key.Key_Down):
            moves = QTextCursor.MoveOperation
            is_at_the_edge = not self.box.textCursor().movePosition(
                moves.Up if step < 0 else moves.Down
            )
            return is_at_the_edge and self._recall.step(self._state.chat, step)
        if event.key() in (_Key.Key_PageUp, _Key.Key_PageDown):
            bar = self.box.verticalScrollBar()
            if bar.value() == (bar.minimum() if step < 0 else bar.maximum()):
                self.page_turned.emit(step)
                return True
        return False

    @property
    def _offers_stop(self) -> bool:
        """While a call waits for the user's decision, a draft can be sent in its place."""
        chat = self._state.chat
        return chat.is_working or bool(chat.calls.asked and chat.outbox.draft.is_blank)

    def _press(self) -> None:
        if self._offers_stop:
            self._state.stop()
        else:
            self._send()

    def _send(self) -> None:
        QGuiApplication.inputMethod().commit()
        self._state.chats.readings.send_when_read(self._state.chat, self._state.chat.send)

    def _show_draft(self) -> None:
        self.box.show_text(self._state.chat.outbox.draft.content)
        self._refresh()

    def _refresh(self) -> None:
        state, draft = self._state, self._state.chat.outbox.draft
        self.button.relabel(*(("Stop", "stop") if self._offers_stop else ("Send", "send")))
        has_content = not draft.is_blank or bool(state.chat.outbox.files_being_read)
        self.button.setEnabled(self._offers_stop or (has_content and state.chat.can_send(draft)))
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
        self._files.show_attachments(draft)
