"""The attachments of a draft or an edit, each as a chip that removes it."""

import functools
from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from fireside.values import wording
from fireside.values.parts import Document
from fireside_gui.widgets.basic import Button, Label, refill
from fireside_gui.widgets.flow import FlowLayout

_LONGEST_NAME = 200


class AttachmentChips(QFrame):
    """Takes no room while there is nothing to show."""

    def __init__(self, detach: Callable[[Document], object]) -> None:
        super().__init__()
        self._detach = detach
        self._shown: object = None
        self._flow = FlowLayout()
        self._flow.setContentsMargins(4, 0, 0, 0)
        self.setLayout(self._flow)

    def show_files(
        self, files: Sequence[Document], tokens: Mapping[Document, int], *, is_reading: bool
    ) -> None:
        costs = [(each, tokens.get(each)) for each in files]
        if (costs, is_reading) != self._shown:
            self._shown = costs, is_reading
            status = Label("Reading…" if is_reading else "", "hint")
            refill(self._flow, [*(self._chip(*each) for each in costs), status])
            self.setVisible(bool(costs or is_reading))

    def _chip(self, file: Document, tokens: int | None) -> QWidget:
        name = self.fontMetrics().elidedText(file.name, Qt.TextElideMode.ElideMiddle, _LONGEST_NAME)
        cost = (
            wording.count(len(file.text), "character")
            if tokens is None
            else wording.count(tokens, "token")
        )
        remove = functools.partial(self._detach, file)
        return Button(f"{name} · {cost}  ×", remove, "chip", name=f"Remove {file.name}")
