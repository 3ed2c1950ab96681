"""Where the user writes."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication, QInputMethodEvent, QKeyEvent, QMouseEvent, QTextCursor
from PySide6.QtWidgets import QFrame

from fireside_gui.chat.meter import ContextMeter
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, Label, TextBox, column, row

_MOST_LINES = 8


class MessageBox(TextBox):
    """Grows with its text. Enter sends, and Shift+Enter breaks the line."""

    entered = Signal()

    def __init__(self) -> None:
        super().__init__("Message", "bare", "Message")
        self._is_composing = False
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.ensurePolished()
        self._fit()

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._is_composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self._is_composing:
            QGuiApplication.inputMethod().commit()
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        else:
            self.entered.emit()

    def _fit(self) -> None:
        lines = int(self.document().size().height())  # This layout counts lines, not pixels.
        self.setFixedHeight(
            min(max(lines, 1), _MOST_LINES) * (self.fontMetrics().lineSpacing() + 1) + 10
        )
        policy = Qt.ScrollBarPolicy
        overflows = lines > _MOST_LINES
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if overflows else policy.ScrollBarAlwaysOff
        )


class Composer(QFrame):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self.box = MessageBox()
        self.meter = ContextMeter(state)
        self.problem = Label(look="problem", wrap=True)
        self.button = Button("Send", self._press, "primary", icon_name="send")
        self.button.setMinimumWidth(84)
        self.setProperty("look", "composer")
        self.setLayout(
            column(
                self.box,
                self.problem,
                row(STRETCH, self.meter, 4, self.button),
                spacing=6,
                margins=(12, 12, 12, 10),
            )
        )
        self.setFocusProxy(self.box)
        self.box.entered.connect(self._send)
        self.box.textChanged.connect(self._refresh)
        self.box.textChanged.connect(lambda: state.chat.set_draft(self.box.text()))
        state.outlook.changed.connect(self._refresh)
        state.chat.status_changed.connect(self._refresh)
        state.chat.handed_back.connect(self._take_back)
        self._refresh()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box.setFocus()

    def _press(self) -> None:
        if self._state.is_working:
            self._state.stop()
        else:
            self._send()

    def _send(self) -> None:
        QGuiApplication.inputMethod().commit()
        if (text := self.box.text()).strip():
            self.box.clear()
            self._state.chat.send(text)

    def _take_back(self, text: str) -> None:
        """Put unsent text before whatever has been typed since."""
        cursor = QTextCursor(self.box.document())
        cursor.insertText(text if self.box.document().isEmpty() else f"{text}\n\n")

    def _refresh(self) -> None:
        is_working = self._state.is_working
        self.button.relabel(*(("Stop", "stop") if is_working else ("Send", "send")))
        self.button.setEnabled(is_working or not self.box.document().isEmpty())
        # A draft that would be refused says so before it is sent.
        has_news = not self.box.document().isEmpty() and not self._state.alerts.shown
        self.problem.say(self._state.outlook.problem[:300] if has_news else "")
