"""The tools that there are, and those that the open chat offers its model."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from PySide6.QtCore import QObject, Signal

from fireside.tools.builtin.catalogue import SERVER, builtin_tools
from fireside.tools.grants import Grant, Grants
from fireside.tools.toolbox import OfferedTool, Toolbox
from fireside.values.errors import StorageError
from fireside_gui.state.backend import Backend
from fireside_gui.state.collections import CollectionsState
from fireside_gui.state.setups import Setups
from fireside_gui.state.tool_server import ToolServer
from fireside_gui.state.tool_servers import ToolServers


class Tools(QObject):
    """Knows each tool by its key, from the list that its server gave when it last ran."""

    changed = Signal()
    """A chat's definitions may be others now."""
    offer_changed = Signal()
    """There are other tools to choose from."""
    grants_changed = Signal()
    dialog_requested = Signal()

    def __init__(
        self, parent: QObject, backend: Backend, setups: Setups, collections: CollectionsState
    ) -> None:
        super().__init__(parent)
        self.grants, self.servers = Grants(), ToolServers(self, backend)
        self._setups, self._search = setups, collections.search
        self._offered: dict[str, OfferedTool] | None = None
        self._announced: tuple[str, ...] = ()
        setups.changed.connect(self._on_setup)
        self.servers.offer_changed.connect(self._on_offer)
        self.servers.removed.connect(self._forget_server)

    @property
    def by_server(self) -> dict[str, tuple[OfferedTool, ...]]:
        of_servers = {name: each.offered for name, each in self.servers.all.items()}
        return {SERVER: builtin_tools(self._search)} | of_servers

    @property
    def offered(self) -> dict[str, OfferedTool]:
        """By key."""
        if self._offered is None:
            self._offered = {it.key: it for tools in self.by_server.values() for it in tools}
        return self._offered

    @property
    def chosen(self) -> tuple[str, ...]:
        """The keys of the open chat's tools. Some may no longer exist."""
        return self._setups.current.tools

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(key for key in self.chosen if key not in self.offered)

    def choose(self, keys: Collection[str], is_used: bool) -> None:
        """Have the open chat use some tools, or not."""
        chosen = {*self.chosen, *keys} if is_used else {*self.chosen} - {*keys}
        self._setups.change(tools=tuple(sorted(chosen)))
        if is_used:
            self.prepare(tuple(keys))

    def toolbox_for(self, keys: Sequence[str], collections: Sequence[str] = ()) -> Toolbox:
        """Return those of the tools that exist. `collections` are those that a search covers."""
        if not keys:
            return Toolbox()
        offered = self.offered | {it.key: it for it in builtin_tools(self._search, collections)}
        return Toolbox(offered[key] for key in keys if key in offered)

    def servers_for(self, keys: tuple[str, ...]) -> list[ToolServer]:
        return [it for it in self.servers.all.values() if it.keys_among(keys)] if keys else []

    def prepare(self, keys: tuple[str, ...]) -> None:
        """Start these tools' servers, since their chat is in use and no call should wait."""
        for server in self.servers_for(keys):
            if server.state == "stopped" and not server.was_stopped:
                self.servers.start(server)

    def forget_chats(self, erased: Sequence[str]) -> None:
        """Withdraw these chats' grants, which importing one of them again would revive."""
        self._withdraw(lambda grant: grant.chat in erased)

    def _on_setup(self) -> None:
        if self.chosen != self._announced:
            self._announced = self.chosen
            self.changed.emit()

    def _on_offer(self) -> None:
        self._offered = None
        self.offer_changed.emit()
        self.changed.emit()

    def _forget_server(self, name: str) -> None:
        self._withdraw(lambda grant: grant.key.startswith(f"{name}/"))

    def _withdraw(self, is_void: Callable[[Grant], bool]) -> None:
        with suppress(StorageError):  # They then stay in the Tools dialog, to be withdrawn there.
            if void := list(filter(is_void, self.grants.listing())):
                self.grants.withdraw(*void)
                self.grants_changed.emit()
