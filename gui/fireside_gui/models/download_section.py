"""The downloads that are under way, paused or stuck."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QLineEdit, QWidget

from fireside.values.errors import FiresideError, GatedError
from fireside.values.wording import size
from fireside_gui.state.downloads import Download, Downloads
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import STRETCH, Button, column, frame, row
from fireside_gui.widgets.cards import Section, action, card, facts, wrapping


class DownloadSection(Section):
    """A card for each download, with its progress or its error."""

    def __init__(self, downloads: Downloads) -> None:
        super().__init__("Downloads")
        self._downloads = downloads
        self._activities: dict[Download, Activity] = {}
        downloads.progressed.connect(self._advance)

    def refresh(self) -> None:
        downloads = self._downloads.all.values()
        self._activities = {
            each: it for each, it in self._activities.items() if each.ticket and each in downloads
        }
        self.fill([(each, each.ticket, each.error) for each in downloads], self._card)
        self.setHidden(self.is_empty)
        self._advance()

    def _advance(self) -> None:
        for download, activity in self._activities.items():
            activity.show_progress(download.progress, "Starting…")

    def _card(self, shown: tuple[Download, object, FiresideError | None]) -> QWidget:
        (download, _, error), downloads = shown, self._downloads
        name, progress = download.name, download.progress
        if download.ticket:
            activity = self._activities[download] = Activity(f"Progress of {name}")
            return card(name, activity, action("Pause", name, lambda: downloads.pause(download)))
        discard = action("Discard", name, lambda: downloads.discard(download), "link")
        if isinstance(error, GatedError):
            return card(name, self._token_form(download, error, discard))
        resume = action("Resume", name, lambda: downloads.start(download.source))
        if error:
            return card(name, wrapping(str(error), "problem"), discard, resume)
        is_sized = progress and progress.stage == "download"
        amount = f"{size(progress.done)} of {size(progress.total)}" if progress and is_sized else ""
        return card(name, facts("Paused", amount), discard, resume)

    def _token_form(self, download: Download, error: GatedError, discard: Button) -> QWidget:
        def resume() -> None:
            self._downloads.start(download.source, token.text().strip())

        def link(text: str, address: str) -> Button:
            return Button(text, lambda: QDesktopServices.openUrl(QUrl(address)), "link")

        token = QLineEdit(placeholderText="Access token", echoMode=QLineEdit.EchoMode.Password)
        token.setAccessibleName("Access token")
        token.returnPressed.connect(resume)
        steps = row(
            link("1. Accept the terms", error.terms), link("2. Get a token", error.tokens), STRETCH
        )
        entry = row(token, discard, action("Resume", download.name, resume))
        return frame(column(wrapping(error.cause, "hint"), steps, entry, spacing=4))
