"""A page of a PDF, as it is printed."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QPixmap, QResizeEvent
from PySide6.QtWidgets import QScrollArea

from fireside.readers.marking import marking_top
from fireside.values.cancel import Cancel
from fireside.values.sources import Passage
from fireside.values.work import Done, Ticket
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.widgets.basic import Label

_RENDERED_WIDTH = 1400


class PageView(QScrollArea):
    """Renders a passage's page in the background, fits its width, and scrolls to the passage."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(widgetResizable=True)
        self.image = QImage()
        self._marking_top = 0.0
        self._backend = backend
        self._ticket: Ticket | None = None
        self._label = Label(look="hint", wrap=True)
        self._label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._label.setMinimumWidth(1)
        self.setWidget(self._label)
        self.setAccessibleName("The page")
        self.setProperty("look", "page")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    def show_page(self, passage: Passage, page: int, *, is_marked: bool) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.readers.read import render_page

            marking = passage.text if is_marked else ""
            data = render_page(Path(passage.path), page, _RENDERED_WIDTH, cancel, marking=marking)
            send((QImage.fromData(data), marking_top(data)))

        self.clear()
        self._label.setText(f"Opening page {page:,}…")
        self._ticket = self._backend.spawn(job, self._on_answer)

    def clear(self) -> None:
        """Show nothing, and end any rendering."""
        self._backend.abandon(self._ticket)
        self.image = QImage()
        self._label.clear()
        self._label.setMinimumHeight(0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _on_answer(self, answer: tuple[QImage, float] | Done) -> None:
        if isinstance(answer, tuple):
            self.image, self._marking_top = answer
            self._fit()
        elif answer.error:
            self._label.setText(f"The page cannot be shown. {answer.error}")

    def _fit(self) -> None:
        if not self.image.isNull():
            width, ratio = self.viewport().width(), self.devicePixelRatio()
            room = QSize(width, 4 * width) * ratio  # A page can be of any shape.
            scaled = self.image.scaled(
                room, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            scaled.setDevicePixelRatio(ratio)
            self._label.setPixmap(QPixmap.fromImage(scaled))
            height, view = round(scaled.height() / ratio), self.viewport().height()
            self._label.setMinimumHeight(height)
            self._label.resize(width, max(height, view))  # Now, so that the bar has its range.
            self.verticalScrollBar().setValue(round(height * self._marking_top) - view // 4)
