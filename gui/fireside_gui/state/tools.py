"""The tools that there are, and those that the open chat offers its model."""

from collections.abc import Collection, Iterable

from PySide6.QtCore import QObject, Signal

from fireside.tools.builtin.catalogue import builtin_tools
from fireside.tools.grants import Grants
from fireside.tools.toolbox import Toolbox
from fireside_gui.state.collections import CollectionsState
from fireside_gui.state.setups import Setups


class Tools(QObject):
    """Knows each tool by its key. Nothing here blocks."""

    changed = Signal()
    """A chat's definitions may be others now."""
    grants_changed = Signal()
    dialog_requested = Signal()

    def __init__(self, parent: QObject, setups: Setups, collections: CollectionsState) -> None:
        super().__init__(parent)
        self.grants = Grants()
        self.offered = {each.key: each for each in builtin_tools(collections.search)}
        self._setups = setups

    @property
    def chosen(self) -> tuple[str, ...]:
        """The keys of the open chat's tools. Some may no longer exist."""
        return self._setups.current.tools

    def choose(self, keys: Collection[str], is_used: bool) -> None:
        """Have the open chat use some tools, or not."""
        chosen = {*self.chosen, *keys} if is_used else {*self.chosen} - {*keys}
        self._setups.change(tools=tuple(sorted(chosen)))
        self.changed.emit()

    def toolbox_for(self, keys: Iterable[str]) -> Toolbox:
        """Return those of the tools that exist."""
        return Toolbox(self.offered[key] for key in keys if key in self.offered)

    def prepare(self, keys: Iterable[str]) -> None:
        """Start the servers that these tools need. Built-in tools need none."""
