"""An MCP server as the rest of Fireside sees it: a state, a log, tools, and blocking calls."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent import futures
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from fireside.tools.mcp.config import ServerConfig, ServerError, ServerTool, ToolList
from fireside.tools.mcp.log import Log, shortened
from fireside.tools.mcp.store import ServerStore
from fireside.tools.outcome import Outcome
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import CancelledError, FiresideError, StorageError

if TYPE_CHECKING:
    from fireside.tools.mcp.session import Session

State = Literal["stopped", "starting", "ready", "failed"]
_POLL_SECONDS = 0.02
_CLOSE_SECONDS = 5


@dataclass
class _Run:
    """One life of a server, from its start to its end."""

    state: State = "starting"
    problem: str = ""
    session: "Session | None" = None
    has_ended: threading.Event = field(default_factory=threading.Event)

    @property
    def is_live(self) -> bool:
        return self.state in ("starting", "ready")


class McpServer:
    """Any thread may use it, and `on_change` is called from any thread."""

    def __init__(
        self,
        config: ServerConfig,
        on_change: Callable[[], object] = lambda: None,
        store: ServerStore | None = None,
    ) -> None:
        self.config = config
        self._on_change, self._store = on_change, store or ServerStore()
        self.tools = self._store.known_tools(config)
        self.faults: tuple[str, ...] = ()
        """Why other tools that it lists are left out."""
        self._log = Log(self._notify)
        self._run = _Run("stopped")
        self._run.has_ended.set()
        self._is_closed = False
        self._lock = threading.Lock()

    @property
    def state(self) -> State:
        return self._run.state

    @property
    def problem(self) -> str:
        """Why the state is `failed`."""
        return self._run.problem

    @property
    def log(self) -> str:
        return self._log.text

    def start(self) -> None:
        """Start the server in the background, unless it is running."""
        self._live_run()

    def stop(self) -> None:
        """End the server in the background. It starts again when it is next needed."""
        with self._lock:
            run = self._run
            run.state, run.problem = "stopped", ""
        if run.session:
            run.session.end()
        self._notify()

    def close(self) -> None:
        """End the server for good, and wait for that."""
        self._is_closed = True
        self.stop()
        if self._run.session:
            self._run.has_ended.wait(_CLOSE_SECONDS)

    def wait_until_ready(self, cancel: Cancel) -> None:
        """Start the server if need be. Raises `ServerError` or `CancelledError`."""
        self._ready_run(cancel)

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        cancel: Cancel,
        as_defined: ServerTool | None = None,
    ) -> Outcome:
        """Run a tool once. Raises only `CancelledError`.

        `as_defined` is the definition that the user agreed to, by default the last known one.
        """
        as_defined = as_defined or self._tool(name)
        try:
            run = self._ready_run(cancel)
        except ServerError as error:
            return Outcome(f"The tool was not run. {error}", "error")
        if not (tool := self._tool(name)):
            return Outcome(f"{self.config.name} does not have the tool {name}.", "error")
        if as_defined not in (None, tool):
            return Outcome("The tool was not run, because its definition has changed.", "error")
        assert run.session
        answer = run.session.call(name, arguments)
        while not futures.wait([answer], _POLL_SECONDS).done and run.is_live:
            if cancel.is_set():
                answer.cancel()
                raise CancelledError
        if answer.done() and not answer.cancelled() and (read_result := answer.result()):
            return read_result(cancel)
        while run.is_live:  # The connection is ending, and its cause is about to be known.
            raise_if_set(cancel)
            time.sleep(_POLL_SECONDS)
        cause = run.problem or "The server was stopped."
        text = f"{cause} The call gave no result, but it may have had effects."
        return Outcome(text, "unfinished")

    def _tool(self, name: str) -> ServerTool | None:
        return next((each for each in self.tools if each.name == name), None)

    def _live_run(self) -> _Run:
        with self._lock:
            if self._run.is_live or self._is_closed:
                return self._run
            previous, run = self._run, _Run()
            self._run = run
        threading.Thread(
            target=self._serve, args=(run, previous), name="fireside-mcp", daemon=True
        ).start()
        self._notify()
        return run

    def _ready_run(self, cancel: Cancel) -> _Run:
        raise_if_set(cancel)
        run = self._live_run()
        while run.state == "starting":
            time.sleep(_POLL_SECONDS)
            raise_if_set(cancel)
        if run.state != "ready":
            raise ServerError(run.problem or "The server was stopped.")
        return run

    def _serve(self, run: _Run, previous: _Run) -> None:
        try:
            previous.has_ended.wait()  # It may still hold a port or a lock.
            if not self._store.is_trusted(self.config):
                raise ServerError(f"{self.config.name} may not start until you have reviewed it.")
            from fireside.tools.mcp.session import Session  # This takes over a second.

            run.session = Session(
                self._store.with_secrets(self.config),
                self._log,
                on_tools=lambda tools: self._listed(run, tools),
                on_failure=lambda problem: self._failed(run, problem),
            )
            if run.is_live:
                run.session.run()
        except FiresideError as error:
            self._failed(run, str(error))
        except Exception as error:
            self._failed(run, f"Unexpected {type(error).__name__}: {error}")
        finally:
            self._failed(run, "The connection to the server has ended.")
            run.has_ended.set()

    def _listed(self, run: _Run, listed: ToolList) -> None:
        if (faults := tuple(map(self._log.redact, listed.faults))) != self.faults:
            self.faults = faults
            self._log.add("\n".join(faults))
        if (tools := listed.usable) != self.tools:
            try:
                self._store.remember_tools(self.config, tools)
            except StorageError as error:
                self._log.add(str(error))
        with self._lock:
            if not run.is_live:
                return
            self.tools, run.state = tools, "ready"
        self._notify()

    def _failed(self, run: _Run, problem: str) -> None:
        with self._lock:
            if not run.is_live:
                return
            run.problem = shortened(self._log.redact(problem))
            self._log.add(run.problem)
            run.state = "failed"
        self._notify()

    def _notify(self) -> None:
        if not self._is_closed:
            self._on_change()
