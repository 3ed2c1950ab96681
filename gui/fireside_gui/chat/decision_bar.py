"""The buttons with which the user decides on a call."""

import functools

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from fireside.tools.grants import ALWAYS
from fireside.values.tools import ToolCall
from fireside_gui.chat.call_parts import described
from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, frame, row
from fireside_gui.widgets.flow import FlowLayout


class DecisionBar(QFrame):
    """Stands in a gap under the call's arguments. It never takes the focus by itself."""

    left = Signal()
    """It had the focus, and its call has been decided on or is gone."""
    room_changed = Signal()

    def __init__(self, state: AppState, view: TranscriptView) -> None:
        super().__init__(view.viewport())
        self._state, self._view = state, view
        self.room = 0
        """The height that the gap must have. In a narrow window, the buttons wrap."""
        self._call: ToolCall | None = None
        self._once = Button("Allow once", functools.partial(self._allow, None), "primary")
        self._grants = (
            Button("Allow in this chat", lambda: self._allow(state.chat.record.id)),
            Button("Always allow", functools.partial(self._allow, ALWAYS)),
        )
        decline = Button("Decline", self._decline)
        self._buttons = (self._once, *self._grants, decline)
        self._flow = FlowLayout()
        self._flow.setContentsMargins(0, 0, 0, 0)
        for each in (self._once, *self._grants, frame(row(decline, STRETCH))):
            self._flow.addWidget(each)
        self.setLayout(self._flow)
        self.setProperty("look", "clear")
        # First after the view, so that no control that goes away hands the focus on to them.
        for before, button in zip((view, *self._buttons), self._buttons, strict=False):
            QWidget.setTabOrder(before, button)
        # The second half of a double click must not decide on the call that comes next.
        self._pause = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self._pause.timeout.connect(lambda: self.setEnabled(True))
        self.hide()

    def follow(self) -> None:
        """Stand in the gap under the call that is asked about, if that is laid out."""
        chat = self._state.chat
        call = chat.calls.asked
        gap = self._view.gap_in(chat.branch.nodes[-1].id, "call") if call else None
        if call is not self._call or gap is None:
            self._leave()
        if call and call is not self._call:
            self._introduce(call)
        self._call = call
        self.setVisible(gap is not None)
        if call and gap is not None:
            tool = chat.calls.toolbox.find(call)
            self._once.setVisible(tool is not None)
            for each in self._grants:
                each.setVisible(bool(tool and tool.needs_approval))
            self.setGeometry(gap)
            if (room := self.heightForWidth(gap.width())) != self.room:
                self.room = room
                self.room_changed.emit()

    def take_focus(self) -> None:
        """Many calls in line may have pushed the buttons above the view."""
        bar = self._view.verticalScrollBar()
        bar.setValue(bar.value() + min(0, self.y() - self._view.height() // 3))
        self.setEnabled(True)
        next(each for each in self._buttons if not each.isHidden()).setFocus()

    def _introduce(self, call: ToolCall) -> None:
        question = f"The model asks to run {described(call)}, with {call.text}"
        self.setAccessibleName(f"Decide on the call to {described(call)}")
        for each in self._buttons:
            each.setAccessibleDescription(question)
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self._view, question))

    def _allow(self, scope: str | None) -> None:
        if call := self._begin_decision():
            self._state.chat.calls.allow(call, scope)

    def _decline(self) -> None:
        if call := self._begin_decision():
            self._state.chat.calls.decline(call)

    def _begin_decision(self) -> ToolCall | None:
        self._leave()
        self.setEnabled(False)
        self._pause.start()
        self._state.alerts.clear()
        return self._call

    def _leave(self) -> None:
        if any(each.hasFocus() for each in self._buttons):
            self._view.setFocus()
            self.left.emit()
