"""The menu bar."""

import functools
from datetime import date
from pathlib import Path

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMenu, QMenuBar, QPlainTextEdit

from fireside.files import gpu_record
from fireside.files.paths import data_folder
from fireside.values.version import VERSION
from fireside_gui.menus.chat_menu import ChatMenu
from fireside_gui.menus.items import add
from fireside_gui.menus.message_menu import MessageMenu
from fireside_gui.menus.shortcuts_dialog import ShortcutsDialog
from fireside_gui.menus.undo import Undo
from fireside_gui.models.picker import ask_for_file
from fireside_gui.state.alerts import Alert
from fireside_gui.widgets.save_dialog import ask_where_to_save
from fireside_gui.window import MainWindow

_Standard = QKeySequence.StandardKey
_SIDEBAR_STEP = 40


class Menus(QMenuBar):
    """The main window's menu bar."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        for fill, title in (
            (self._fill_file, "&File"),
            (self._fill_edit, "&Edit"),
            (self._fill_chat, "&Chat"),
            (functools.partial(MessageMenu, window), "&Message"),
            (self._fill_view, "&View"),
            (self._fill_help, "&Help"),
        ):
            fill(self.addMenu(title))

    def _fill_file(self, menu: QMenu) -> None:
        window = self._window
        add(menu, "&New chat", self._state.chats.start_new, _Standard.New)
        add(menu, "&Attach files…", window.input.ask_for_files, "Ctrl+U")
        add(menu, "Add a &folder of documents…", window.composer.collections.add_folder)
        add(menu, "&Documents", self._state.collections.dialog_requested.emit, "Ctrl+Shift+K")
        add(menu, "&Tools", self._state.tools.dialog_requested.emit, "Ctrl+Shift+O")
        add(
            menu, "&Open a model…", lambda: ask_for_file(window, self._state.models), _Standard.Open
        )
        add(menu, "&Models", self._state.models.browser_requested.emit, "Ctrl+Shift+M")
        menu.addSeparator()
        imports = menu.addMenu("&Import")
        add(imports, "From a &file…", self._import_files)
        add(imports, "From a f&older…", self._import_folder)
        add(imports, "From other &apps on this computer", self._state.imports.offer_nearby)
        add(menu, "&Export all chats…", self._export_all)
        menu.addSeparator()
        add(menu, "&Preferences…", lambda: window.preferences.show(), "Ctrl+,").setMenuRole(
            QAction.MenuRole.PreferencesRole
        )
        add(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    def _fill_edit(self, menu: QMenu) -> None:
        add(menu, "&Undo", Undo(self._window).run, _Standard.Undo)
        for title, method, keys in (
            ("&Redo", "redo", _Standard.Redo),
            ("Cu&t", "cut", _Standard.Cut),
            ("&Copy", "copy", _Standard.Copy),
        ):
            add(menu, title, functools.partial(_call_on_focus, method), keys)
        add(menu, "&Paste", self._paste, _Standard.Paste)
        add(menu, "Select &all", lambda: _call_on_focus("selectAll"), _Standard.SelectAll)
        menu.addSeparator()
        menu.addActions(self._window.transcript.actions())
        add(menu, "&Search all chats", self._window.focus_search, "Ctrl+Shift+F")

    def _paste(self) -> None:
        focus = QApplication.focusWidget()
        is_field = isinstance(focus, QLineEdit | QPlainTextEdit)
        if is_field or not self._window.isActiveWindow():
            _call_on_focus("paste")
        else:
            self._window.input.paste()

    def _fill_chat(self, menu: QMenu) -> None:
        window = self._window
        # Esc is no shortcut, so that a search box or an editor with the focus gets it first.
        add(menu, "&Stop\tEsc", self._state.stop)
        add(menu, "Send and compare…", window.composer.compare.pop_up, "Ctrl+Shift+Return")
        add(menu, "&Model…", window.model_picker.showMenu, "Ctrl+L")
        add(menu, "&Template…", window.template_picker.showMenu, "Ctrl+T")
        add(menu, "&Format…", window.composer.format.pop_up, "Ctrl+J")
        add(menu, "Collect&ions…", window.composer.collections.pop_up, "Ctrl+K")
        add(menu, "T&ools…", window.composer.tools.pop_up, "Ctrl+Shift+T")
        menu.addSeparator()
        ChatMenu(window, menu)

    def _fill_view(self, menu: QMenu) -> None:
        window, settings = self._window, self._state.settings
        add(menu, "Side&bar", window.toggle_sidebar, "Ctrl+B")
        add(menu, "Wide&r sidebar", lambda: window.widen_sidebar(_SIDEBAR_STEP), "Ctrl+Shift+L")
        add(menu, "&Narrower sidebar", lambda: window.widen_sidebar(-_SIDEBAR_STEP), "Ctrl+Shift+H")
        add(menu, "&Settings", window.toggle_panel_by_keyboard, "Ctrl+;")
        add(menu, "&What the model sees", lambda: window.prompt_dialog.show(), "Ctrl+Shift+I")
        menu.addSeparator()
        add(menu, "Zoom &in", lambda: window.zoom_by(1)).setShortcuts(
            [QKeySequence("Ctrl++"), QKeySequence("Ctrl+=")]
        )
        add(menu, "Zoom &out", lambda: window.zoom_by(-1), "Ctrl+-")
        add(menu, "&Actual size", lambda: settings.set("zoom", 0), "Ctrl+0")
        menu.addSeparator()
        themes = QActionGroup(self)
        for name, title in (("system", "S&ystem theme"), ("light", "&Light"), ("dark", "&Dark")):
            action = themes.addAction(
                add(menu, title, functools.partial(settings.set, "theme", name))
            )
            action.setCheckable(True)
            action.setChecked(settings.get("theme", "system") == name)

    def _fill_help(self, menu: QMenu) -> None:
        about = Alert(
            f"Fireside {VERSION}. Your chats and models are in {data_folder()}.", is_error=False
        )
        add(menu, "&Keyboard shortcuts", lambda: ShortcutsDialog(self).show(), "Ctrl+/")
        retry = add(menu, "Try the &GPU again", self._state.retry_gpu)
        menu.aboutToShow.connect(lambda: retry.setVisible(gpu_record.has_failure()))
        add(menu, "&About Fireside", lambda: self._state.alerts.show(about))

    def _export_all(self) -> None:
        name = f"Fireside chats {date.today()}.json"
        if target := ask_where_to_save(self._window, "Export all chats", name, "JSON (*.json)"):
            self._state.repository.export(None, "json", target)

    def _import_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self._window, "Import chats", str(Path.home()))
        self._state.imports.take(*map(Path, names))

    def _import_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self._window, "Import a folder of chats"):
            self._state.imports.take(Path(name))


def _call_on_focus(method: str) -> None:
    if run := getattr(QApplication.focusWidget(), method, None):
        run()
