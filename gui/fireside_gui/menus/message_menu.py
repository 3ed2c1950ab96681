"""The actions on a message, in the Message menu and the transcript's context menu."""

import functools

from PySide6.QtCore import QObject, QPoint, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMenu

from fireside_gui.chat.copying import copy_items, web_links
from fireside_gui.documents.names import shortened
from fireside_gui.menus.items import add, context_menu
from fireside_gui.state.alerts import Alert
from fireside_gui.widgets.basic import literal
from fireside_gui.window import MainWindow

_ON_A_MESSAGE = (
    ("&Copy message", "copy", "Ctrl+Shift+C"),
    ("&Edit message", "edit", "Ctrl+E"),
    ("&Regenerate", "again", "Ctrl+R"),
    ("Regenerate &with…", "with", "Ctrl+Shift+W"),
    ("Co&mpare…", "compare", "Ctrl+Shift+B"),
    ("C&ontinue reply", "continue", "Ctrl+Shift+R"),
    ("Ru&n the call again", "rerun", ""),
    ("&Pin or unpin message", "pin", "Ctrl+Shift+P"),
    ("&Delete message", "delete", "Ctrl+Shift+D"),
    ("Previous &version", "previous", "Ctrl+["),
    ("Ne&xt version", "next", "Ctrl+]"),
    ("&Fold or unfold", "fold", "Ctrl+Shift+U"),
    ("De&tails", "details", "Ctrl+I"),
    ("Show or &hide confidence", "confidence", "Ctrl+P"),
    ("Score with the loaded &model", "score", ""),
    ("Open picture&s", "picture", "Ctrl+Shift+J"),
    ("So&urces", "source", "Ctrl+Shift+S"),
    ("Read a&ll of the attachments", "read-all", "Ctrl+Shift+E"),
)
_TO_A_WORD = (
    ("&Next word", 1, False, "F7"),
    ("&Previous word", -1, False, "Shift+F7"),
    ("Next &unsure word", 1, True, "F8"),
    ("Previous un&sure word", -1, True, "Shift+F8"),
)
_PICK_FIRST = "Pick a version first. Confidence shows in the chat, not side by side."


class MessageMenu(QObject):
    """Fills `menu`. Its items act on the marked message, or else on the last, or on a column."""

    def __init__(self, window: MainWindow, menu: QMenu) -> None:
        super().__init__(menu)
        transcript = self._transcript = window.transcript
        self._window = window
        add(menu, "Mark the one &above", lambda: transcript.move_mark(-1), "Alt+Up")
        add(menu, "Mark the one &below", lambda: transcript.move_mark(1), "Alt+Down")
        add(menu, "&Go to the latest", transcript.go_to_latest, "Alt+End")
        add(menu, "Decide on the waiting call…", transcript.go_to_decision, "Ctrl+Shift+Y")
        menu.addSeparator()
        self._on_a_message = {
            name: add(menu, title, functools.partial(self._act, name), keys)
            for title, name, keys in _ON_A_MESSAGE
        }
        words = menu.addMenu("Alternatives to a word")
        for title, step, to_unsure, keys in _TO_A_WORD:
            add(words, title, functools.partial(self._go_to_word, step, to_unsure), keys)
        self._inside = menu.addMenu("&In this message")
        self._inside.aboutToShow.connect(self._list_contents)
        transcript.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        transcript.customContextMenuRequested.connect(self._pop_up)

    def _act(self, action: str) -> None:
        if self._window.state.chat.comparison:
            if action in ("confidence", "score"):
                self._window.state.alerts.show(Alert(_PICK_FIRST, is_error=False))
            else:
                self._window.comparison.do(action)
        elif node := self._transcript.target():
            self._transcript.message_actions.do(action, node)

    def _go_to_word(self, step: int, to_unsure: bool) -> None:
        if self._window.state.chat.comparison:
            self._window.state.alerts.show(Alert(_PICK_FIRST, is_error=False))
        elif self._transcript.isVisible():
            self._transcript.words.move(self._transcript.target(), step, to_unsure=to_unsure)

    def _list_contents(self) -> None:
        transcript, menu = self._transcript, self._inside
        node = transcript.target()
        menu.clear()
        for number, file in enumerate(node.message.documents if node else ()):
            open_ = functools.partial(self._act, f"file.{number}")
            add(menu, f"Open {literal(file.name[:80])}", open_)
        for number, image in enumerate(node.message.images if node else ()):
            open_ = functools.partial(self._act, f"picture.{number}")
            add(menu, f"Open {literal(shortened(image.name, 80))}", open_)
        parts = transcript.parts_of(node.id) if node else []
        for link, title in copy_items(parts):
            add(menu, literal(title), functools.partial(self._act, link))
        for address in web_links(parts):
            browse = functools.partial(QDesktopServices.openUrl, QUrl(address))
            add(menu, f"Open {literal(address[:80])}", browse)
        if menu.isEmpty():
            menu.addAction("No files, code, tables or links").setEnabled(False)

    def _pop_up(self, point: QPoint) -> None:
        """The message is marked only while its menu is open, or later keys would act on it."""
        transcript = self._transcript
        transcript.mark(transcript.message_at(point))
        if (node := transcript.target()) is None:
            return
        menu = context_menu(transcript)
        # A moment later, since a menu hides before its item acts.
        menu.aboutToHide.connect(lambda: QTimer.singleShot(0, self, lambda: transcript.mark(None)))
        if transcript.textCursor().hasSelection():
            add(menu, "Copy &selection", transcript.copy)
        useless = transcript.message_actions.useless(node)
        menu.addActions([it for name, it in self._on_a_message.items() if name not in useless])
        menu.addActions([self._inside.menuAction()])
        menu.popup(transcript.viewport().mapToGlobal(point))
