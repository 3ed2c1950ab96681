"""A layout that wraps like a line of text."""

from PySide6.QtCore import QPoint, QRect, QSize
from PySide6.QtWidgets import QLayout, QLayoutItem

_GAP = 4


class FlowLayout(QLayout):
    """Places items left to right, and wraps. The last item takes the rest of its line."""

    def __init__(self) -> None:
        super().__init__()
        self._items: list[QLayoutItem] = []

    def addItem(self, item: QLayoutItem) -> None:  # noqa: N802
        self._items.append(item)

    def count(self) -> int:
        return len(self._items)

    def itemAt(self, index: int) -> QLayoutItem | None:  # noqa: N802
        return self._items[index] if index < len(self._items) else None

    def takeAt(self, index: int) -> QLayoutItem | None:  # noqa: N802
        return self._items.pop(index) if index < len(self._items) else None

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        places = self._places(QRect(0, 0, width, 0))
        return (
            max((place.bottom() + 1 for place in places), default=0)
            + self.contentsMargins().bottom()
        )

    def sizeHint(self) -> QSize:
        return QSize(100, self.heightForWidth(10_000))

    def setGeometry(self, rect: QRect) -> None:  # noqa: N802
        super().setGeometry(rect)
        for item, place in zip(self._items, self._places(rect), strict=True):
            item.setGeometry(place)

    def _places(self, rect: QRect) -> list[QRect]:
        area = rect.marginsRemoved(self.contentsMargins())
        height = max((item.sizeHint().height() for item in self._items), default=0)
        places, corner = [], area.topLeft()
        for item in self._items:
            is_last = item is self._items[-1]
            width = min(area.width(), (item.minimumSize() if is_last else item.sizeHint()).width())
            if width and corner.x() + width > area.right() + 1:
                corner = QPoint(area.left(), corner.y() + height + _GAP)
            places.append(
                QRect(corner, QSize(area.right() + 1 - corner.x() if is_last else width, height))
            )
            corner = QPoint(corner.x() + width + _GAP, corner.y())
        return places
