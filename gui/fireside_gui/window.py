"""The main window: it arranges the views, and decides which are showing."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QMimeData
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QStackedWidget, QWidget

from fireside_gui.chat.alert_bar import AlertBar
from fireside_gui.chat.composer import Composer
from fireside_gui.chat.prompt_dialog import PromptDialog
from fireside_gui.chat.transcript import SIDE_MARGIN, Transcript
from fireside_gui.models.browser import ModelBrowser
from fireside_gui.models.picker import ModelPicker, ask_for_file
from fireside_gui.settings.panel import SettingsPanel
from fireside_gui.settings.preferences import Preferences
from fireside_gui.settings.template_editor import TemplateEditor
from fireside_gui.settings.template_picker import TemplatePicker
from fireside_gui.state.app_state import AppState
from fireside_gui.theme.style import COLUMN_WIDTH
from fireside_gui.widgets.basic import STRETCH, Button, centered, column, frame, row


class MainWindow(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.state = state = AppState(self)
        self._is_browsing = False
        self._coming = ""
        self.model_picker = ModelPicker(state)
        self.template_picker = TemplatePicker(state.templates)
        self.browser = ModelBrowser(state.models)
        self.transcript = Transcript(state)
        self.alert_bar = AlertBar(state.alerts)
        self.composer = Composer(state)
        self.panel = SettingsPanel(state.options, state.models)
        self.prompt_dialog = PromptDialog(self, state.outlook)
        self.preferences = Preferences(self)
        self.editor = TemplateEditor(self, state.templates)
        self.new_button = Button("", self._new_chat, "flat", icon_name="plus", name="New chat")
        self.panel_button = Button(
            "", self._toggle_panel, "flat", icon_name="sliders", name="Settings"
        )
        self._pages = QStackedWidget()
        self._lay_out()
        self._add_shortcuts()
        self.setAcceptDrops(True)
        state.models.changed.connect(self._refresh)
        state.models.browser_requested.connect(lambda: self._browse(True))
        state.models.engine_requested.connect(self._reveal_engine)
        state.templates.editor_requested.connect(self.editor.present)
        state.chat.status_changed.connect(self._refresh)
        self.browser.left.connect(lambda: self._browse(False))
        self._show_panel(state.settings.get("panel", False))
        self._refresh()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.state.settings.set("geometry", self.saveGeometry().toBase64().toStdString())
        for dialog in self.findChildren(QDialog):
            dialog.close()
        self.hide()  # Freeing a large model takes a moment, which nobody needs to watch.
        self.state.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(_model_in(event.mimeData()) is not None)

    def dropEvent(self, event: QDropEvent) -> None:
        if path := _model_in(event.mimeData()):
            self.state.models.open(path)

    def _lay_out(self) -> None:
        pickers = (self.model_picker, self.template_picker)
        eye = Button(
            "", self.prompt_dialog.show, "flat", icon_name="eye", name="What the model sees"
        )
        preferences = Button(
            "", self.preferences.show, "flat", icon_name="gear", name="Preferences"
        )
        bar = row(
            *pickers,
            STRETCH,
            self.new_button,
            eye,
            preferences,
            self.panel_button,
            margins=(16, 9, 12, 9),
        )
        self._pages.addWidget(self.browser)
        self._pages.addWidget(self.transcript)
        foot = frame(column(self.alert_bar, self.composer))
        main = column(
            frame(bar, "bar"),
            self._pages,
            centered(foot, COLUMN_WIDTH, (SIDE_MARGIN, 4, SIDE_MARGIN, 16)),
            spacing=0,
        )
        main.setStretchFactor(self._pages, 1)
        self.setLayout(row(main, self.panel, spacing=0))
        self.panel_button.setCheckable(True)
        self.setMinimumSize(720, 480)
        self.resize(1100, 760)
        geometry = self.state.settings.get("geometry", "").encode(errors="replace")
        self.restoreGeometry(QByteArray.fromBase64(geometry))

    def _add_shortcuts(self) -> None:
        for keys, action in {
            "Esc": self._escape,
            "Ctrl+N": self._new_chat,
            "Ctrl+O": lambda: ask_for_file(self, self.state.models),
            "Ctrl+L": self.model_picker.showMenu,
            "Ctrl+T": self.template_picker.showMenu,
            "Ctrl+,": self._toggle_panel,
            "Ctrl+Q": self.close,
        }.items():
            QShortcut(QKeySequence(keys), self).activated.connect(action)

    def _refresh(self) -> None:
        models, chat = self.state.models, self.state.chat
        if models.coming and models.coming != self._coming:
            self._is_browsing = False
        self._coming = models.coming
        has_chat = bool(models.info or models.coming or chat.items)
        shows_chat = has_chat and not self._is_browsing
        page = self.transcript if shows_chat else self.browser
        self.browser.back.setVisible(has_chat)
        self.composer.setVisible(shows_chat or not self.composer.box.document().isEmpty())
        if self._pages.currentWidget() is not page:
            self._pages.setCurrentWidget(page)
            (self.composer if shows_chat else self.browser).setFocus()
        self.setWindowTitle(f"{models.info.name} – Fireside" if models.info else "Fireside")

    def _browse(self, is_browsing: bool) -> None:
        self._is_browsing = is_browsing
        self._refresh()

    def _escape(self) -> None:
        if self._is_browsing:
            self._browse(False)
        else:
            self.state.stop()

    def _new_chat(self) -> None:
        self.state.chat.start_new()
        self._browse(False)
        self.composer.setFocus()

    def _toggle_panel(self) -> None:
        self._show_panel(self.panel.isHidden())
        self.state.settings.set("panel", not self.panel.isHidden())

    def _reveal_engine(self) -> None:
        self._show_panel(True)
        self.panel.reveal_engine()

    def _show_panel(self, is_shown: bool) -> None:
        self.panel.setVisible(is_shown)
        self.panel_button.setChecked(is_shown)


def _model_in(dropped: QMimeData) -> Path | None:
    names = (url.toLocalFile() for url in dropped.urls())
    return next((Path(name) for name in names if name.lower().endswith(".gguf")), None)
