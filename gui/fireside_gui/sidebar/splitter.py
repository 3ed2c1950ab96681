"""The draggable edge between the sidebar and the chat."""

from PySide6.QtWidgets import QSplitter, QWidget

from fireside_gui.state.settings import Settings

_USUAL, _NARROWEST, _WIDEST = 248, 190, 520


class SideSplitter(QSplitter):
    """Remembers the side's width. The chat takes whatever the window gains or loses."""

    def __init__(self, side: QWidget, main: QWidget, settings: Settings) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self._settings = settings
        side.setMinimumWidth(_NARROWEST)
        side.setMaximumWidth(_WIDEST)
        self.addWidget(side)
        self.addWidget(main)
        self.setStretchFactor(1, 1)
        self.setSizes([_within_limits(settings.get("sidebar_width", _USUAL)), 1])
        self.splitterMoved.connect(lambda: settings.set("sidebar_width", self.sizes()[0]))

    def resize_side(self, width: int) -> None:
        self.moveSplitter(_within_limits(width), 1)


def _within_limits(width: int) -> int:
    return min(max(width, _NARROWEST), _WIDEST)
