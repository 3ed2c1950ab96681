"""The user's MCP servers: adding, confirming, starting, stopping and removing them."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal

from fireside.values.cancel import Cancel
from fireside.values.errors import StorageError
from fireside.values.work import Done, finishing
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.tool_server import ToolServer

if TYPE_CHECKING:
    from fireside.tools.mcp.config import ServerConfig
    from fireside.tools.mcp.connection import McpServer
    from fireside.tools.mcp.store import ServerStore

Then = Callable[[Done], object]


class ToolServers(QObject):
    """Each change runs on a thread of its own, since the keyring may ask for a password."""

    changed = Signal()
    """A server's state or log, or the `problem` or `notice`."""
    offer_changed = Signal()
    """The servers, or their tools, are others now."""
    removed = Signal(str)
    _notified = Signal()

    def __init__(self, parent: QObject, backend: Backend) -> None:
        super().__init__(parent)
        self.problem = self.notice = ""
        self.last_removed: ServerConfig | None = None
        """What Undo brings back, with its values from the keyring."""
        self._backend = backend
        self._all: dict[str, ToolServer] | None = None
        self._ending: list[McpServer] = []
        self._one_at_a_time = threading.Lock()
        self._notified.connect(self._follow, Qt.ConnectionType.QueuedConnection)

    @property
    def all(self) -> dict[str, ToolServer]:
        """By name. They are read when first needed, without starting one or asking the keyring."""
        if self._all is None:
            try:
                self._all = {each.name: self._server(each) for each in self._store.servers()}
            except StorageError as error:
                self._all, self.problem = {}, str(error)
        return self._all

    def save(self, configs: Sequence["ServerConfig"], then: Then = id) -> None:
        """Add servers, or change those of these names. A change stops a server until confirmed."""

        def work(send: Listener) -> None:
            from fireside.tools.mcp.store import NO_KEYRING

            for config in configs:
                if not self._store.save(config):
                    send(NO_KEYRING)
                [stored] = (each for each in self._store.servers() if each.name == config.name)
                send(self._server(stored))

        def listen(answer: ToolServer | str) -> None:
            if isinstance(answer, str):
                self.notice = answer
            elif not (answer.is_trusted and answer.name in self.all):
                self._replace(answer.name, answer)
                self._read_for_review(answer)

        self._change(work, listen, then)

    def read_for_review(self) -> None:
        """Get ready to show the servers that are still to be confirmed."""
        for server in self.all.values():
            if not (server.is_trusted or server.to_confirm):
                self._read_for_review(server)

    def confirm(self, server: ToolServer) -> None:
        """Record that the user has agreed to what `to_confirm` describes, and start it."""

        def then(done: Done) -> None:
            self._report(done)
            if not done.error:
                server.is_trusted, server.to_confirm = True, None
                self.start(server)

        if shown := server.to_confirm:
            self._change(lambda _send: self._store.trust(shown), id, then)

    def start(self, server: ToolServer) -> None:
        if server.is_trusted:
            server.was_stopped = False
            server.connection.start()

    def stop(self, server: ToolServer) -> None:
        server.was_stopped = True
        server.connection.stop()

    def remove(self, server: ToolServer) -> None:
        def work(send: Listener) -> None:
            whole = self._store.with_secrets(server.config)
            done = finishing(lambda: self._store.remove(server.name))
            if all(each.name != server.name for each in self._store.servers()):
                send(whole)  # It is gone even if the keyring would not give up its values.
            if done.error:
                raise done.error

        def listen(whole: "ServerConfig") -> None:
            self.last_removed = whole
            self._replace(server.name, None)
            self.removed.emit(server.name)

        self.stop(server)
        self._change(work, listen, self._report)

    def undo_removal(self) -> None:
        if self.last_removed:
            self.save([self.last_removed], self._report)

    def forget_messages(self) -> None:
        self.problem = self.notice = ""
        self.last_removed = None
        self.changed.emit()

    def close(self) -> None:
        """End every server. All are told first, so that the slow ones are waited for together."""
        connections = [*(each.connection for each in (self._all or {}).values()), *self._ending]
        for each in connections:
            each.stop()
        for each in connections:
            each.close()

    @functools.cached_property
    def _store(self) -> "ServerStore":
        from fireside.tools.mcp.store import ServerStore

        return ServerStore()

    def _server(self, config: "ServerConfig") -> ToolServer:
        from fireside.tools.mcp.connection import McpServer

        connection = McpServer(config, self._notified.emit, self._store)
        return ToolServer(connection, is_trusted=self._store.is_trusted(config))

    def _read_for_review(self, server: ToolServer) -> None:
        def listen(whole: "ServerConfig") -> None:
            server.to_confirm = whole

        self._spawn(
            lambda send: send(self._store.with_secrets(server.config)), listen, self._report
        )

    def _replace(self, name: str, server: ToolServer | None) -> None:
        if old := self.all.get(name):
            self._ending.append(old.connection)
            self._backend.spawn(lambda *_: old.connection.close(), id)
        if server:
            self.all[name] = server
        else:
            self.all.pop(name, None)
        self.offer_changed.emit()

    def _change(self, work: Callable[[Listener], object], listen: Listener, then: Then) -> None:
        self.forget_messages()
        self._spawn(work, listen, then)

    def _spawn(self, work: Callable[[Listener], object], listen: Listener, then: Then) -> None:
        def job(_cancel: Cancel, send: Listener) -> None:
            with self._one_at_a_time:
                work(send)

        def on_answer(answer: object) -> None:
            if isinstance(answer, Done):
                then(answer)
            else:
                listen(answer)
            self.changed.emit()

        self._backend.spawn(job, on_answer)

    def _report(self, done: Done) -> None:
        if done.error:
            self.problem = str(done.error)

    def _follow(self) -> None:
        if [each for each in self.all.values() if each.follow_list()]:
            self.offer_changed.emit()
        self.changed.emit()
