"""A text box that is as tall as its text."""

import math

from PySide6.QtGui import QFontMetricsF, QResizeEvent

from fireside_gui.widgets.basic import TextBox


class GrowingBox(TextBox):
    """Grows with its text through a range of lines, and scrolls beyond that."""

    def __init__(self, name: str, placeholder: str, fewest: int, most: int) -> None:
        super().__init__(name, placeholder=placeholder)
        self._fewest, self._most = fewest, most
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        # A plain text layout gives its height in lines.
        lines = min(max(round(self.document().size().height()), self._fewest), self._most)
        around = 2 * (self.frameWidth() + math.ceil(self.document().documentMargin())) + 2
        self.setFixedHeight(lines * math.ceil(QFontMetricsF(self.font()).lineSpacing()) + around)
