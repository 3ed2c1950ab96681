"""The main window: it arranges the views, and decides which are showing."""

import functools
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QEvent, QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QDialog, QSizePolicy, QStackedWidget, QWidget

from fireside.values.text import well_formed
from fireside_gui.chat.alert_bar import AlertBar
from fireside_gui.chat.cannot_see_bar import CannotSeeBar
from fireside_gui.chat.collections_bar import CollectionsBar
from fireside_gui.chat.composer import Composer
from fireside_gui.chat.confidence.scoring_bar import ScoringBar
from fireside_gui.chat.dropped_files_bar import DroppedFilesBar
from fireside_gui.chat.import_bar import ImportBar
from fireside_gui.chat.message_editor import MessageEditor
from fireside_gui.chat.pasting import may_be_attached
from fireside_gui.chat.prompt_dialog import PromptDialog
from fireside_gui.chat.tools_bar import ToolsBar
from fireside_gui.chat.transcript import Transcript
from fireside_gui.chat.transcript_view import SIDE_MARGIN
from fireside_gui.documents.dialog import DocumentsDialog
from fireside_gui.models.browser import ModelBrowser
from fireside_gui.models.picker import ModelPicker
from fireside_gui.settings.format_editor import FormatEditor
from fireside_gui.settings.panel import SettingsPanel
from fireside_gui.settings.preferences import Preferences
from fireside_gui.settings.template_editor import TemplateEditor
from fireside_gui.settings.template_picker import TemplatePicker
from fireside_gui.sidebar.sidebar import Sidebar
from fireside_gui.sidebar.splitter import SideSplitter
from fireside_gui.state.app_state import AppState
from fireside_gui.theme import style
from fireside_gui.widgets.basic import STRETCH, Button, centered, column, frame, row
from fireside_gui.window_input import WindowInput

if TYPE_CHECKING:
    from fireside_gui.chat.compare_view import CompareView
    from fireside_gui.tools.dialog import ToolsDialog

_WIDE_ENOUGH_FOR_BOTH_SIDES = 1060
_ZOOMS = range(-3, 16)


class MainWindow(QWidget):
    """The sidebar, the transcript or the Models page, the composer and the settings panel."""

    def __init__(self) -> None:
        super().__init__()
        self.state = state = AppState(self)
        self.is_browsing = self._had_edit = False
        self._coming = ""
        style.choose(state.settings.get("theme", "system"))
        self.sidebar = Sidebar(state, lambda: self.preferences.show())
        self.model_picker = ModelPicker(state)
        self.template_picker = TemplatePicker(state.templates)
        self.browser = ModelBrowser(state)
        self.transcript = Transcript(state)
        self.alert_bar = AlertBar(state.alerts)
        self.composer = Composer(state)
        self.message_editor = MessageEditor(state, self.transcript)
        self._panel_place = frame(row())
        self.panel_button = Button(
            "", self.toggle_panel, "flat", icon_name="sliders", name="Settings"
        )
        self._sidebar_button = Button(
            "", self.toggle_sidebar, "flat", icon_name="sidebar", name="Show chats"
        )
        self._pages = QStackedWidget()
        self._lay_out()
        self._connect()
        self.input = WindowInput(self)
        self.setAcceptDrops(True)
        self._on_setting("zoom")
        self._refresh()

    # These are built on first use, so that the window opens sooner.
    @functools.cached_property
    def panel(self) -> SettingsPanel:
        panel, place = SettingsPanel(self.state), self._panel_place.layout()
        assert place
        place.addWidget(panel)
        return panel

    @functools.cached_property
    def comparison(self) -> "CompareView":
        from fireside_gui.chat.compare_view import CompareView

        self._pages.addWidget(view := CompareView(self.state, self.transcript))
        return view

    @functools.cached_property
    def preferences(self) -> Preferences:
        return Preferences(self, self.state.settings, self.state.sharing)

    @functools.cached_property
    def documents(self) -> DocumentsDialog:
        return DocumentsDialog(self, self.state.collections)

    @functools.cached_property
    def tools(self) -> "ToolsDialog":
        from fireside_gui.tools.dialog import ToolsDialog

        return ToolsDialog(self, self.state.tools, self.state.repository)

    @functools.cached_property
    def prompt_dialog(self) -> PromptDialog:
        return PromptDialog(self, self.state.prompt_preview)

    @functools.cached_property
    def editor(self) -> TemplateEditor:
        return TemplateEditor(self, self.state.templates)

    @functools.cached_property
    def format_editor(self) -> FormatEditor:
        return FormatEditor(self, self.state.formats)

    def toggle_panel(self) -> None:
        self.state.settings.set("panel", self._panel_place.isHidden())

    def toggle_panel_by_keyboard(self) -> None:
        """The focus goes into the panel as it opens, and back to the composer as it closes."""
        self.toggle_panel()
        (self.composer if self._panel_place.isHidden() else self.panel.system).setFocus()

    def toggle_sidebar(self) -> None:
        self.show_sidebar() if self.sidebar.isHidden() else self.state.settings.set(
            "sidebar", False
        )

    def focus_search(self) -> None:
        self.show_sidebar()
        self.sidebar.query.setFocus()
        self.sidebar.query.selectAll()

    def show_sidebar(self) -> None:
        if self.width() < _WIDE_ENOUGH_FOR_BOTH_SIDES:
            self.state.settings.set("panel", False)
        self.state.settings.set("sidebar", True)

    def widen_sidebar(self, pixels: int) -> None:
        self.show_sidebar()
        self._splitter.resize_side(self.sidebar.width() + pixels)

    def zoom_by(self, step: int) -> None:
        if (zoom := self.transcript.typesetter.styles.zoom + step) in _ZOOMS:
            self.state.settings.set("zoom", zoom)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.input.take_key(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.state.may_close():
            event.ignore()
            return
        self.state.settings.set("geometry", self.saveGeometry().toBase64().toStdString())
        for dialog in self.findChildren(QDialog):
            dialog.close()
        self.hide()  # Freeing a large model takes a moment, which nobody needs to watch.
        self.state.close()
        for timer in self.findChildren(QTimer):  # Their handlers would use the closed state.
            timer.stop()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.state.collections.on_activated()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange_sides()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(may_be_attached(event.mimeData()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.input.drop(event.mimeData())

    def _lay_out(self) -> None:
        prompt_button = Button(
            "",
            lambda: self.prompt_dialog.show(),
            "flat",
            icon_name="eye",
            name="What the model sees",
        )
        left = (self._sidebar_button, self.model_picker, self.template_picker)
        bar = row(
            *left, STRETCH, prompt_button, self.panel_button, spacing=6, margins=(14, 9, 10, 9)
        )
        self._pages.addWidget(self.browser)
        self._pages.addWidget(self.transcript)
        notices = (self.alert_bar, DroppedFilesBar(self.state), ImportBar(self.state.imports))
        troubles = (CollectionsBar(self.state.collections), ToolsBar(self.state.tools))
        bars = (*notices, *troubles, CannotSeeBar(self.state), ScoringBar(self.state))
        footer = frame(column(*bars, self.composer))
        footer_margins = (SIDE_MARGIN, 4, SIDE_MARGIN, 16)
        main = column(
            frame(bar, "bar"),
            self._pages,
            centered(footer, style.COLUMN_WIDTH, footer_margins),
            spacing=0,
        )
        main.setStretchFactor(self._pages, 1)
        self._splitter = SideSplitter(self.sidebar, frame(main), self.state.settings)
        self.setLayout(row(self._splitter, self._panel_place, spacing=0))
        self._panel_place.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self.panel_button.setCheckable(True)
        self.setMinimumSize(720, 480)
        self.resize(QSize(1200, 780).boundedTo(self.screen().availableSize()))
        geometry = well_formed(self.state.settings.get("geometry", "")).encode()
        self.restoreGeometry(QByteArray.fromBase64(geometry))
        self._arrange_sides()

    def _connect(self) -> None:
        state, signals = self.state, self.state.chats.signals
        for signal in (state.models.changed, signals.status_changed, signals.draft_changed):
            signal.connect(self._refresh)
        state.settings.changed.connect(self._on_setting)
        state.models.browser_requested.connect(lambda: self._browse(True))
        state.models.engine_requested.connect(self._reveal_engine)
        state.collections.dialog_requested.connect(lambda: self.documents.present())
        state.tools.dialog_requested.connect(lambda: self.tools.present())
        state.templates.editor_requested.connect(lambda: self.editor.present())
        state.formats.editor_requested.connect(lambda named: self.format_editor.present(named))
        signals.opened.connect(self._on_opened)
        self.sidebar.list.opened.connect(self._on_opened)
        state.models.chat_requested.connect(lambda: self._browse(False))

    def _on_opened(self) -> None:
        self._browse(False)
        (self.message_editor if self.state.chat.outbox.edit else self.composer).setFocus()

    def _on_setting(self, key: str) -> None:
        settings = self.state.settings
        if key in ("panel", "sidebar"):
            self._arrange_sides()
        elif key == "theme":
            style.choose(settings.get("theme", "system"))
        elif key == "zoom" and (zoom := settings.get("zoom", 0)) in _ZOOMS:
            for view in (self.transcript, self.composer.box, self.message_editor.box):
                view.set_zoom(zoom)

    def _arrange_sides(self) -> None:
        """In a narrow window, the settings take the sidebar's room."""
        settings = self.state.settings
        has_panel = settings.get("panel", False)
        has_room = not has_panel or self.width() >= _WIDE_ENOUGH_FOR_BOTH_SIDES
        has_sidebar = has_room and settings.get("sidebar", True)
        self.sidebar.setVisible(has_sidebar)
        self._sidebar_button.setVisible(not has_sidebar)
        if has_panel:
            self.panel.show()
        self._panel_place.setVisible(has_panel)
        self.panel_button.setChecked(has_panel)

    def _refresh(self) -> None:
        models, chat = self.state.models, self.state.chat
        if models.coming and models.coming != self._coming:
            self.is_browsing = False
        self._coming = models.coming
        has_chat = models.has_any or bool(chat.branch.nodes or chat.comparison)
        shows_chat, is_editing = has_chat and not self.is_browsing, chat.outbox.edit is not None
        chat_page = self.comparison if chat.comparison else self.transcript
        page = chat_page if shows_chat else self.browser
        has_moved = self._pages.currentWidget() is not page or (self._had_edit and not is_editing)
        self._had_edit = is_editing
        self.browser.back.setVisible(has_chat)
        self.composer.setVisible(shows_chat or not chat.outbox.draft.is_blank)
        self._pages.setCurrentWidget(page)
        if has_moved:
            (self.composer if shows_chat else page).setFocus()
        self.setWindowTitle(f"{models.name} – Fireside" if models.name else "Fireside")

    def _browse(self, is_browsing: bool) -> None:
        self.is_browsing = is_browsing
        self._refresh()

    def _reveal_engine(self) -> None:
        self.state.settings.set("panel", True)
        self.panel.reveal_engine()
