"""The first-start screen, and later the place to get another model."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from fireside.library.catalogue import Offer, offers
from fireside.library.locate import already_here
from fireside.library.source import parse_source
from fireside.values.wording import size
from fireside_gui.models.picker import ask_for_file
from fireside_gui.state.models import Models
from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon
from fireside_gui.widgets.basic import (
    STRETCH,
    Button,
    Label,
    centered,
    column,
    frame,
    refill,
    row,
    scrolling,
)

_WIDTH = 600


class ModelBrowser(QWidget):
    left = Signal()

    def __init__(self, models: Models) -> None:
        super().__init__()
        self._models = models
        self._flame = Label()
        self._title = Label(look="title")
        self._offers = column(spacing=6)
        self.back = Button("Back to the chat", self.left.emit, "link")
        self.source = QLineEdit(placeholderText="Hugging Face: owner/repo")
        self.source.setAccessibleName("Hugging Face repository")
        self.source.returnPressed.connect(self._pull_typed)
        open_file = Button("Open a file…", lambda: ask_for_file(self, models), icon_name="folder")
        promise = "Choose a model. It runs on this computer, and what you write stays here."
        page = column(
            STRETCH,
            row(self._flame, self._title, STRETCH, self.back),
            Label(promise, "quiet", wrap=True),
            8,
            self._offers,
            8,
            row(self.source, Button("Download", self._pull_typed), open_file),
            STRETCH,
        )
        self.setLayout(column(scrolling(centered(frame(page), _WIDTH, (24, 16, 24, 16)))))

    def showEvent(self, event: QShowEvent) -> None:
        self._flame.setPixmap(icon("flame", colors().accent).pixmap(28))
        self._title.setText("Get a model" if self._models.known() else "Welcome to Fireside")
        refill(self._offers, [self._card(offer) for offer in offers()])
        self.setFocus()

    def _card(self, offer: Offer) -> QWidget:
        source = parse_source(offer.source)
        is_here = bool(source and already_here(source))
        verb = "Open" if is_here else "Download"
        look = "primary" if offer.recommended else ""
        get = Button(
            verb, lambda: self._models.pull(offer.source), look, name=f"{verb} {offer.title}"
        )
        get.setFixedWidth(108)
        if offer.recommended:
            self.setFocusProxy(get)
            get.setDefault(True)
        summary = Label(offer.summary, "hint", wrap=True)
        summary.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        badge = Label("Recommended" if offer.recommended else "", "badge")
        about = column(row(Label(offer.title, "strong"), badge, STRETCH), summary, spacing=2)
        amount = Label("Downloaded" if is_here else size(offer.download), "hint")
        amount.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        layout = row(about, amount, get, spacing=12, margins=(16, 11, 12, 11))
        layout.setStretch(0, 1)
        return frame(layout, "card")

    def _pull_typed(self) -> None:
        if typed := self.source.text().strip():
            self._models.pull(typed)
