"""The attachments of a draft or an edit, and the file that is being read."""

import functools
import itertools
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QFrame, QWidget

from fireside.readers.image_formats import IMAGE_SUFFIXES
from fireside.values import wording
from fireside.values.messages import Message
from fireside.values.parts import Document, Image
from fireside_gui.chat.attachment_dialog import AttachmentDialog
from fireside_gui.chat.picture_strip import PictureStrip
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import Button, column, frame, refill, row, tooltip
from fireside_gui.widgets.cards import facts
from fireside_gui.widgets.flow import FlowLayout
from fireside_gui.widgets.picture_wording import estimated_cost

_LONGEST_NAME = 200
_SEARCHED = "It is too long to go in whole, so the model gets the passages that suit each message."
# A file's kind is told by its content, and code has any suffix, so all files come first.
_FILTERS = (
    "All files (*)",
    "Documents (*.pdf *.docx *.odt *.rtf *.epub *.html *.htm *.md *.txt *.ipynb)",
    f"Pictures ({' '.join(f'*{each}' for each in IMAGE_SUFFIXES)})",
    "Spreadsheets (*.xlsx *.xls *.ods *.csv *.tsv)",
    "Slides (*.pptx *.odp)",
)


class _Chip(NamedTuple):
    file: Document
    identity: int
    """Equal documents may differ in their encoding, and each is removed by itself."""
    tokens: int | None
    is_searched: bool


def ask_for_attachments(parent: QWidget) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, "Attach files", "", ";;".join(_FILTERS))
    return [Path(name) for name in names]


class AttachmentChips(QFrame):
    """Takes no room while there is nothing to show."""

    def __init__(self, state: AppState, *, is_of_edit: bool = False) -> None:
        super().__init__()
        self._state, self._is_of_edit = state, is_of_edit
        self._shown: list[_Chip] = []
        self._flow = FlowLayout()
        self._flow.setContentsMargins(0, 0, 0, 0)
        self._chips = frame(self._flow)
        self._chips.hide()
        readings = state.chats.readings
        self._pictures = PictureStrip(
            lambda image: state.chats.remove_pictures([image], from_edit=is_of_edit)
        )
        self._cancel = Button(
            "Cancel", lambda: readings.cancel(state.chat), "link", name="Stop reading"
        )
        self._activity = Activity("Progress of the file", self._cancel)
        parts = (self._pictures, self._chips, self._activity)
        self.setLayout(column(*parts, spacing=4, margins=(4, 0, 0, 0)))
        readings.progressed.connect(self._show_reading)

    def show_attachments(self, message: Message) -> None:
        focused, before = self.window().focusWidget(), self._buttons()
        name = focused.accessibleName() if focused and focused in before else ""
        self._pictures.show_pictures(message.images, self._cost)
        self._show_files(message.documents)
        self._show_reading()
        if (buttons := self._buttons()) != before:
            for earlier, later in itertools.pairwise([self._cancel, *buttons]):
                QWidget.setTabOrder(earlier, later)  # Or new ones would come last in the window.
            if name:
                self._focus(name)

    def _buttons(self) -> list[Button]:
        chips = self._chips.findChildren(Button)
        return [*self._pictures.buttons, *(it for it in chips if it.isVisibleTo(self._chips))]

    def _cost(self, image: Image) -> str:
        models = self._state.models
        if models.can_see is False:
            return ""
        if models.remote:
            return estimated_cost(image)
        tokens = self._state.prompt_preview.costs.get(image)
        return "" if tokens is None else wording.count(tokens, "token")

    def _show_files(self, files: tuple[Document, ...]) -> None:
        costs, is_searched = self._state.prompt_preview.costs, self._state.chat.will_be_searched
        chips = [
            _Chip(it, id(it), costs.get(it), it.is_searched or is_searched(it)) for it in files
        ]
        if chips != self._shown:
            self._shown = chips
            refill(self._flow, [*map(self._chip, chips), QWidget()])
            self._chips.setVisible(bool(chips))

    def _show_reading(self) -> None:
        readings, chat = self._state.chats.readings, self._state.chat
        own = [each for each in readings.of(chat) if each.to_edit == self._is_of_edit]
        self._activity.setVisible(bool(own))
        self.setVisible(bool(own or self._shown or self._pictures.buttons))
        if own:
            progress = own[0].progress
            self._activity.show_progress(progress, "")
            share = f"{progress.done / max(progress.total, 1):.0%}" if progress else ""
            others = f"{len(own) - 1:,} more" if own[1:] else ""
            then = "then sending" if readings.will_send(chat) else ""
            reading = f"Reading {shortened(own[0].source.name, 24)}"
            self._activity.label.setText(facts(reading, share, others, then))

    def _focus(self, name: str) -> None:
        """Give the focus back to a chip that was built anew, or else to the message's box."""
        same = next((it for it in self._buttons() if it.accessibleName() == name), None)
        if target := same or self.parentWidget():
            target.setFocus()

    def _chip(self, chip: _Chip) -> QWidget:
        file, elide = chip.file, Qt.TextElideMode.ElideMiddle
        name = self.fontMetrics().elidedText(one_line(file.name), elide, _LONGEST_NAME)
        cost = (
            wording.count(len(file.text), "character")
            if chip.tokens is None
            else wording.count(chip.tokens, "token")
        )
        opener = Button(
            facts(name, cost, "will be searched" if chip.is_searched else ""),
            lambda: AttachmentDialog(self.window(), file, self._state.chats).show(),
            "chip",
            icon_name="search" if chip.is_searched else "",
            name=f"Open {file.name}",
        )
        if chip.is_searched:
            opener.setToolTip(tooltip(_SEARCHED))
            opener.setAccessibleDescription(_SEARCHED)
        detach = functools.partial(self._detach, file)
        remove = Button("×", detach, "chip", name=f"Remove {file.name}")
        return frame(row(opener, remove, spacing=0), "chips")

    def _detach(self, file: Document) -> None:
        self._state.chat.drafting.detach(file, from_edit=self._is_of_edit)
