"""The Models page, which is also the first-start screen."""

from PySide6.QtCore import QEvent
from PySide6.QtGui import QFocusEvent, QShowEvent
from PySide6.QtWidgets import QLineEdit

from fireside.models.source import parse_source
from fireside_gui.models.card_dialog import CardDialog
from fireside_gui.models.download_section import DownloadSection
from fireside_gui.models.hub_section import HubSection
from fireside_gui.models.local_section import FolderSection, LocalSection
from fireside_gui.models.offer_section import OfferSection
from fireside_gui.models.remote_section import RemoteSection
from fireside_gui.state.app_state import AppState
from fireside_gui.theme import style
from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon
from fireside_gui.widgets.basic import (
    STRETCH,
    Button,
    Label,
    centered,
    column,
    frame,
    row,
    scrolling,
)
from fireside_gui.widgets.tab_order import TabOrdered

_PROMISE = "Choose a model. It runs on this computer, and what you write stays here."


class ModelBrowser(TabOrdered):
    """The Models page: a search field over downloads and local, remote and suggested models."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._flame = Label()
        self._title = Label(look="title")
        self._promise = Label(_PROMISE, "quiet", wrap=True)
        self.back = Button("Back to the chat", state.models.chat_requested.emit, "link")
        self.query = QLineEdit(placeholderText="Find a model by name, or as owner/repo")
        self.query.setAccessibleName("Find a model")
        self.query.returnPressed.connect(self._ask_the_hub)
        self.query.textChanged.connect(self._filter)
        self.local, self._offers = LocalSection(state), OfferSection(state)
        self.remotes = RemoteSection(state)
        self.card_dialog = CardDialog(self, state.hub_search.card)
        self._sections = (
            DownloadSection(state.downloads),
            HubSection(state),
            self.local,
            self._offers,
            self.remotes,
            FolderSection(state),
        )
        page = column(
            row(self._flame, self._title, STRETCH, self.back),
            self._promise,
            row(self.query, Button("Search Hugging Face", self._ask_the_hub, icon_name="search")),
            *self._sections,
            STRETCH,
            spacing=12,
        )
        self.setLayout(
            column(scrolling(centered(frame(page), style.COLUMN_WIDTH, (24, 24, 24, 16))))
        )
        for part in (
            state.local_models,
            state.downloads,
            state.hub_search,
            state.remotes,
            state.models,
        ):
            part.changed.connect(self._refresh)
        state.suggestions.changed.connect(self._show_suggestions)

    def showEvent(self, event: QShowEvent) -> None:
        self._state.local_models.refresh()
        self._state.suggestions.measure()
        self._refresh()
        self._choose_focus()
        super().showEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._choose_focus()  # A focus proxy would make Tab skip the controls before it.

    def changeEvent(self, event: QEvent) -> None:
        if (
            event.type() == QEvent.Type.ActivationChange
            and self.isActiveWindow()
            and self.isVisible()
        ):
            self._state.local_models.refresh()  # Another app may have downloaded something.

    def _show_suggestions(self) -> None:
        is_untouched = self.window().focusWidget() is self.query and not self.query.text()
        are_new = self._offers.is_empty
        self._refresh()
        if are_new and is_untouched:
            self._choose_focus()

    def _choose_focus(self) -> None:
        best = self._offers.best if self._promise.isVisibleTo(self) else None
        (best or self.query).setFocus()

    def _refresh(self) -> None:
        if self.isVisible():
            is_new = not (self._state.models.recent() or self._state.models.remote)
            self._flame.setPixmap(icon("flame", colors().accent).pixmap(28))
            self._title.setText("Welcome to Fireside" if is_new else "Models")
            self._promise.setVisible(is_new)
            for section in self._sections:
                section.refresh()

    def _filter(self, text: str) -> None:
        self.local.filter(text)
        if not text:
            self._state.hub_search.clear()

    def _ask_the_hub(self) -> None:
        search, source = self._state.hub_search, parse_source(typed := self.query.text().strip())
        if source is None:
            search.search(typed)
        elif source.wanted:
            self._state.downloads.start(typed)
        else:
            search.clear()
            search.open(source.repository)
