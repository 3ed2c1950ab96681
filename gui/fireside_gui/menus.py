"""The menu bar and the context menus. Everything that a click can do is here too, with its keys."""

import functools
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QUrl
from PySide6.QtGui import QAction, QActionGroup, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QMenuBar

from fireside.chats.records import Listing
from fireside.files import gpu_record
from fireside.files.paths import data_folder
from fireside.values.version import VERSION
from fireside_gui.models.picker import ask_for_file
from fireside_gui.state.alerts import Alert
from fireside_gui.widgets.basic import literal
from fireside_gui.window import MainWindow

Keys = str | QKeySequence.StandardKey
_Standard = QKeySequence.StandardKey
_EXPORTS = {
    "markdown": ("Markdown", ".md"),
    "html": ("HTML", ".html"),
    "json": ("JSON, with every branch", ".json"),
}
_ON_A_MESSAGE = (
    ("&Copy message", "copy", "Ctrl+Shift+C"),
    ("&Edit message", "edit", "Ctrl+E"),
    ("&Regenerate", "again", "Ctrl+R"),
    ("C&ontinue reply", "continue", "Ctrl+Shift+R"),
    ("&Pin or unpin message", "pin", "Ctrl+Shift+P"),
    ("&Delete message", "delete", "Ctrl+Shift+D"),
    ("Previous &version", "previous", "Ctrl+["),
    ("Ne&xt version", "next", "Ctrl+]"),
    ("&Fold or unfold", "fold", "Ctrl+Shift+U"),
    ("De&tails", "details", "Ctrl+I"),
)


class Menus(QMenuBar):
    """The main window's menu bar, which also builds its context menus."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        for fill, title in (
            (self._fill_file, "&File"),
            (self._fill_edit, "&Edit"),
            (self._fill_chat, "&Chat"),
            (self._fill_message, "&Message"),
            (self._fill_view, "&View"),
            (self._fill_help, "&Help"),
        ):
            fill(self.addMenu(title))
        for widget, show in (
            (window.transcript, self._pop_message_menu),
            (window.sidebar.list, self._pop_chat_menu),
        ):
            widget.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            widget.customContextMenuRequested.connect(show)

    def _fill_file(self, menu: QMenu) -> None:
        window = self._window
        _add(menu, "&New chat", self._state.chats.start_new, _Standard.New)
        _add(menu, "&Attach files…", window.composer.ask_for_files, "Ctrl+U")
        _add(
            menu, "&Open a model…", lambda: ask_for_file(window, self._state.models), _Standard.Open
        )
        _add(menu, "&Models", self._state.models.browser_requested.emit, "Ctrl+Shift+M")
        menu.addSeparator()
        imports = menu.addMenu("&Import")
        _add(imports, "From a &file…", self._import_files)
        _add(imports, "From a f&older…", self._import_folder)
        _add(imports, "From other &apps on this computer", self._state.imports.offer_nearby)
        _add(menu, "&Export all chats…", self._export_all)
        menu.addSeparator()
        _add(menu, "&Preferences…", lambda: window.preferences.show(), "Ctrl+,").setMenuRole(
            QAction.MenuRole.PreferencesRole
        )
        _add(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    def _fill_edit(self, menu: QMenu) -> None:
        for title, method, keys in (
            ("&Undo", "undo", _Standard.Undo),
            ("&Redo", "redo", _Standard.Redo),
            ("Cu&t", "cut", _Standard.Cut),
            ("&Copy", "copy", _Standard.Copy),
            ("&Paste", "paste", _Standard.Paste),
            ("Select &all", "selectAll", _Standard.SelectAll),
        ):
            _add(menu, title, functools.partial(_call_on_focus, method), keys)
        menu.addSeparator()
        _add(menu, "&Search chats", self._window.focus_search, _Standard.Find)

    def _fill_chat(self, menu: QMenu) -> None:
        window = self._window
        _add(menu, "&Stop", window.escape, "Esc")
        _add(menu, "&Model…", window.model_picker.showMenu, "Ctrl+L")
        _add(menu, "&Template…", window.template_picker.showMenu, "Ctrl+T")
        _add(menu, "&Format…", window.composer.format.pop_up, "Ctrl+J")
        menu.addSeparator()
        _add(menu, "Pre&vious chat", lambda: self._step_chat(-1), "Ctrl+PgUp")
        _add(menu, "&Next chat", lambda: self._step_chat(1), "Ctrl+PgDown")
        menu.addSeparator()
        self._add_chat_actions(menu, self._open_listing, rename_keys="F2")

    def _fill_message(self, menu: QMenu) -> None:
        transcript = self._window.transcript
        _add(menu, "Mark the one &above", lambda: transcript.move_mark(-1), "Alt+Up")
        _add(menu, "Mark the one &below", lambda: transcript.move_mark(1), "Alt+Down")
        _add(menu, "&Go to the latest", transcript.go_to_latest, "Alt+End")
        menu.addSeparator()
        self._on_a_message = [
            _add(menu, title, functools.partial(self._act, name), keys)
            for title, name, keys in _ON_A_MESSAGE
        ]
        self._inside = menu.addMenu("Code and &links")
        self._inside.aboutToShow.connect(self._fill_code_and_links)

    def _fill_view(self, menu: QMenu) -> None:
        window, settings = self._window, self._state.settings
        _add(menu, "Side&bar", window.toggle_sidebar, "Ctrl+B")
        _add(menu, "&Settings", window.toggle_panel, "Ctrl+;")
        _add(menu, "&What the model sees", lambda: window.prompt_dialog.show(), "Ctrl+Shift+I")
        menu.addSeparator()
        _add(menu, "Zoom &in", lambda: window.zoom_by(1)).setShortcuts(
            [QKeySequence("Ctrl++"), QKeySequence("Ctrl+=")]
        )
        _add(menu, "Zoom &out", lambda: window.zoom_by(-1), "Ctrl+-")
        _add(menu, "&Actual size", lambda: settings.set("zoom", 0), "Ctrl+0")
        menu.addSeparator()
        themes = QActionGroup(self)
        for name, title in (("system", "S&ystem theme"), ("light", "&Light"), ("dark", "&Dark")):
            action = themes.addAction(
                _add(menu, title, functools.partial(settings.set, "theme", name))
            )
            action.setCheckable(True)
            action.setChecked(settings.get("theme", "system") == name)

    def _fill_help(self, menu: QMenu) -> None:
        about = Alert(
            f"Fireside {VERSION}. Your chats and models are in {data_folder()}.", is_error=False
        )
        retry = _add(menu, "Try the &GPU again", self._state.retry_gpu)
        menu.aboutToShow.connect(lambda: retry.setVisible(gpu_record.has_failure()))
        _add(menu, "&About Fireside", lambda: self._state.alerts.show(about))

    def _add_chat_actions(
        self, menu: QMenu, which: Callable[[], Listing | None], rename_keys: str = ""
    ) -> None:
        def on_chat(action: Callable[[Listing], object]) -> Callable[[], object]:
            return lambda: (chat := which()) and action(chat)

        chats = self._state.chats
        _add(menu, "&Rename", on_chat(self._window.rename), rename_keys)
        _add(menu, "&Pin or unpin", on_chat(lambda chat: chats.pin(chat.id, not chat.pinned)))
        exports = menu.addMenu("&Export as")
        for kind, (title, _) in _EXPORTS.items():
            _add(exports, f"&{title}…", on_chat(functools.partial(self._export, kind)))
        _add(menu, "&Delete", on_chat(lambda chat: chats.delete(chat.id, chat.title)))

    def _open_listing(self) -> Listing | None:
        chats = self._window.sidebar.list
        return chats.focused_chat() if chats.hasFocus() else self._state.chats.current_listing()

    def _step_chat(self, distance: int) -> None:
        ids = [each.id for each in self._window.sidebar.list.listings]
        current = self._state.chat.record.id
        wanted = ids.index(current) + distance if current in ids else 0
        if 0 <= wanted < len(ids):
            self._state.chats.open(ids[wanted])

    def _export(self, kind: str, chat: Listing) -> None:
        title, suffix = _EXPORTS[kind]
        suggestion = Path.home() / (
            re.sub(r'[\\/:*?"<>|\x00-\x1f]', "", chat.title).strip(" .…") + suffix
        )
        name, _ = QFileDialog.getSaveFileName(
            self._window, "Export the chat", str(suggestion), f"{title} (*{suffix})"
        )
        if name:
            self._state.repository.export(chat.id, kind, Path(name))

    def _export_all(self) -> None:
        suggestion = str(Path.home() / f"Fireside chats {date.today()}.json")
        name, _ = QFileDialog.getSaveFileName(
            self._window, "Export all chats", suggestion, "JSON (*.json)"
        )
        if name:
            self._state.repository.export(None, "json", Path(name))

    def _import_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self._window, "Import chats", str(Path.home()))
        self._state.imports.take(*map(Path, names))

    def _import_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._window, "Import a folder of chats"):
            self._state.imports.take(Path(name))

    def _act(self, action: str) -> None:
        if node := self._window.transcript.target():
            self._window.transcript.act(action, node)

    def _fill_code_and_links(self) -> None:
        transcript, menu = self._window.transcript, self._inside
        node = transcript.target()
        menu.clear()
        for number, code in enumerate(transcript.code_of(node) if node else ()):
            start = literal(" ".join(code[:40].split()))
            _add(menu, f"Copy code: {start}", functools.partial(self._act, f"code.{number}"))
        for address in transcript.links_of(node) if node else ():
            _add(
                menu,
                f"Open {literal(address[:80])}",
                functools.partial(QDesktopServices.openUrl, QUrl(address)),
            )
        if menu.isEmpty():
            menu.addAction("None in this message").setEnabled(False)

    def _pop_message_menu(self, point: QPoint) -> None:
        transcript, menu = self._window.transcript, self._popup()
        transcript.mark(transcript.message_at(point))
        if transcript.textCursor().hasSelection():
            _add(menu, "Copy &selection", transcript.copy)
        menu.addActions([*self._on_a_message, self._inside.menuAction()])
        menu.popup(transcript.viewport().mapToGlobal(point))

    def _pop_chat_menu(self, point: QPoint) -> None:
        chats = self._window.sidebar.list
        if chat := chats.focused_chat():
            menu = self._popup()
            self._add_chat_actions(menu, lambda: chat)
            menu.popup(chats.viewport().mapToGlobal(point))

    def _popup(self) -> QMenu:
        menu = QMenu(self._window)
        menu.aboutToHide.connect(menu.deleteLater)
        return menu


def _add(menu: QMenu, title: str, run: Callable[[], object], keys: Keys = "") -> QAction:
    action = menu.addAction(title)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: run())
    return action


def _call_on_focus(method: str) -> None:
    if run := getattr(QApplication.focusWidget(), method, None):
        run()
