"""The keys, pastes and files that reach the main window, and the view that each goes to."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QMimeData, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication

from fireside_gui.chat.pasting import attachable_in

if TYPE_CHECKING:
    from fireside_gui.window import MainWindow


class WindowInput(QObject):
    """Most input goes to the message that is being written, and the focus returns there."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._composer, self._editor = window.composer, window.message_editor
        self._transcript, self._model_query = window.transcript, window.browser.query
        window.sidebar.left.connect(self._return_to_composer)
        self._transcript.decision.left.connect(self._composer.setFocus)
        self._transcript.words.left.connect(self._composer.setFocus)
        self._composer.page_turned.connect(self._turn_page)
        self._transcript.viewport().installEventFilter(self)
        self._model_query.installEventFilter(self)

    def ask_for_files(self) -> None:
        (self._editor if self._is_editing else self._composer).ask_for_files()

    def drop(self, data: QMimeData) -> None:
        take = self._editor.attach if self._is_editing else self._state.take_files
        take(attachable_in(data))

    def paste(self) -> None:
        """Paste into the message that is being written, while no text field has the focus."""
        target = self._editor if self._is_editing else self._composer
        if target.isHidden():
            self._attach_clipboard()
        else:
            target.setFocus()
            target.box.paste()

    def take_key(self, event: QKeyEvent) -> None:
        """Take a key that the widget with the focus has no use for."""
        composer = self._composer
        if event.key() == Qt.Key.Key_Escape:
            self._escape()
        elif _is_typing(event) and composer.isVisible() and not composer.box.hasFocus():
            composer.setFocus()
            QApplication.sendEvent(composer.box, event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self._model_query:  # It would swallow the paste of a picture.
            if _is_paste(event) and not QApplication.clipboard().text():
                self._attach_clipboard()
        elif event.type() == QEvent.Type.MouseButtonRelease:
            QTimer.singleShot(0, self, self._leave_transcript)
        return False

    @property
    def _is_editing(self) -> bool:
        return self._editor.isAncestorOf(self._window.focusWidget() or self._window)

    def _attach_clipboard(self) -> None:
        if data := QApplication.clipboard().mimeData():
            self._state.take_files(attachable_in(data))

    def _leave_transcript(self) -> None:
        """After a click in the transcript that selects nothing, typing goes on in the composer."""
        if self._transcript.hasFocus() and not self._transcript.textCursor().hasSelection():
            self._composer.setFocus()

    def _turn_page(self, step: int) -> None:
        is_comparing = self._state.chat.comparison is not None
        for view in self._window.comparison.texts if is_comparing else [self._transcript]:
            bar = view.verticalScrollBar()
            bar.setValue(bar.value() + step * (bar.pageStep() * 7 // 8))

    def _escape(self) -> None:
        state, sidebar = self._state, self._window.sidebar
        if self._window.is_browsing:
            state.models.chat_requested.emit()
        elif self._transcript.finder.bar.isVisible():
            self._transcript.finder.bar.dismiss()
        elif sidebar.query.text() and sidebar.isVisible():
            self._return_to_composer()
        elif state.chat.is_working or state.chat.is_answering:
            state.stop()
        elif state.chat.outbox.edit:
            state.chats.cancel_edit()
        elif state.models.coming or state.chat.confidence.scoring:
            state.stop()
        else:
            state.alerts.dismiss_notices()
            self._return_to_composer()

    def _return_to_composer(self) -> None:
        """End a search, and take away all that it or the user has marked."""
        self._window.sidebar.query.clear()
        self._transcript.mark(None)
        self._transcript.clear_selection()
        self._composer.setFocus()


def _is_typing(event: QKeyEvent) -> bool:
    is_text = event.text().isprintable() and bool(event.text().strip())
    return is_text or _is_paste(event)


def _is_paste(event: QEvent) -> bool:
    is_press = event.type() == QEvent.Type.KeyPress
    return (
        is_press and isinstance(event, QKeyEvent) and event.matches(QKeySequence.StandardKey.Paste)
    )
