"""Edit > Undo, which takes back whichever came last: typing, or an action that offers Undo."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit

from fireside_gui.state.alerts import Alert
from fireside_gui.window import MainWindow


class Undo(QObject):
    """The composer nearly always has the focus, so it shares the key. Other text boxes keep it."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._box, self._alert_bar = window.composer.box, window.alert_bar
        self._offered_before_typing: list[Alert] = []
        self._box.installEventFilter(self)
        self._box.textChanged.connect(self._on_typed)

    def run(self) -> None:
        focus, offers = QApplication.focusWidget(), self._alert_bar.offers_to_undo()
        editor = focus if isinstance(focus, QLineEdit | QPlainTextEdit) else None
        if offers and (editor is None or (editor is self._box and self._came_last(offers[-1]))):
            self._alert_bar.take(offers[-1])
        elif editor:
            editor.undo()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Keep the composer from claiming the key before the menu gets it."""
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        return event.matches(QKeySequence.StandardKey.Undo)

    def _came_last(self, offer: Alert) -> bool:
        """Undoing typing never runs on into an action from before it."""
        return all(offer is not each for each in self._offered_before_typing)

    def _on_typed(self) -> None:
        self._offered_before_typing = self._alert_bar.offers_to_undo()
