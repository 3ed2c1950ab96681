"""The attachments of a draft or an edit, each as a chip, and the file that is being read."""

import functools
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QFrame, QWidget

from fireside.values import wording
from fireside.values.parts import Document
from fireside_gui.chat.attachment_dialog import AttachmentDialog
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import Button, column, frame, refill, row, tooltip
from fireside_gui.widgets.cards import facts
from fireside_gui.widgets.flow import FlowLayout

_LONGEST_NAME = 200
_SEARCHED = "It is too long to go in whole, so the model gets the passages that suit each message."
# A file's kind is told by its content, and code has any suffix, so all files come first.
_FILTERS = (
    "All files (*)",
    "Documents (*.pdf *.docx *.odt *.rtf *.epub *.html *.htm *.md *.txt *.ipynb)",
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
        cancel = Button("Cancel", lambda: readings.cancel(state.chat), "link", name="Stop reading")
        self._activity = Activity("Progress of the file", cancel)
        self.setLayout(column(self._chips, self._activity, spacing=2, margins=(4, 0, 0, 0)))
        readings.progressed.connect(self._show_reading)

    def show_files(self, files: tuple[Document, ...]) -> None:
        costs, is_searched = self._state.prompt_preview.costs, self._state.chat.will_be_searched
        chips = [
            _Chip(it, id(it), costs.get(it), it.is_searched or is_searched(it)) for it in files
        ]
        if chips != self._shown:
            self._shown, focused = chips, self.window().focusWidget()
            name = focused.accessibleName() if focused and self.isAncestorOf(focused) else ""
            refill(self._flow, [*map(self._chip, chips), QWidget()])
            self._chips.setVisible(bool(chips))
            if name:
                self._focus(name)
        self._show_reading()

    def _show_reading(self) -> None:
        readings = self._state.chats.readings.of(self._state.chat)
        own = [each for each in readings if each.to_edit == self._is_of_edit]
        self._activity.setVisible(bool(own))
        self.setVisible(bool(own or self._shown))
        if own:
            progress = own[0].progress
            self._activity.show_progress(progress, "")
            share = f"{progress.done / max(progress.total, 1):.0%}" if progress else ""
            others = f"{len(own) - 1:,} more" if own[1:] else ""
            reading = f"Reading {shortened(own[0].path.name, 24)}"
            self._activity.label.setText(facts(reading, share, others))

    def _focus(self, name: str) -> None:
        """Give the focus back to a chip that was built anew, or else to the message's box."""
        buttons = (it for it in self.findChildren(Button) if it.isVisible())
        same = next((it for it in buttons if it.accessibleName() == name), None)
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
