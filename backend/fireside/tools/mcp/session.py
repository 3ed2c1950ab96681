"""One connection to a server, through the `mcp` package, on an event loop of its own."""

import asyncio
import functools
import json
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp import Client
from mcp.client.session import IncomingMessage
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from fireside.tools.mcp import limits
from fireside.tools.mcp.config import ServerConfig, ServerError, ToolList
from fireside.tools.mcp.environment import expanded_config
from fireside.tools.mcp.http import HttpTransport
from fireside.tools.mcp.log import Log, shortened
from fireside.tools.mcp.results import outcome_of
from fireside.tools.mcp.secret_values import Redactor, keys_among, possible_keys_among
from fireside.tools.mcp.stdio import StdioTransport
from fireside.tools.mcp.tool_list import fetch_tools, spare_schemas
from fireside.tools.outcome import Outcome
from fireside.values.cancel import Cancel
from fireside.values.version import VERSION
from fireside.values.wording import duration

_SECONDS_BETWEEN_LISTS = 0.2

ReadResult = Callable[[Cancel], Outcome]
"""Reading a result's pictures takes time, so the caller does it, and not the event loop."""

# The package's records quote what servers send, which may hold keys.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class Session:
    """`run` blocks one thread for as long as the connection lasts. Others may `call` and `end`."""

    def __init__(
        self,
        config: ServerConfig,
        log: Log,
        on_tools: Callable[[ToolList], object],
        on_failure: Callable[[str], object],
    ) -> None:
        config = expanded_config(config)
        values = {**config.env, **config.headers}
        log.redact = Redactor(possible_keys_among(values))
        self._redact_result = Redactor(keys_among(values))
        self._log, self._on_tools, self._on_failure = log, on_tools, on_failure
        self._transport = (
            HttpTransport(config, self._fail)
            if config.url
            else StdioTransport(config, log, self._fail)
        )
        self._client: Client | None = None
        self._tools_changed = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._scope: anyio.CancelScope | None = None
        self._is_ending = threading.Event()

    def run(self) -> None:
        asyncio.run(self._run())

    def end(self) -> None:
        self._is_ending.set()
        if self._loop and self._scope:
            with suppress(RuntimeError):  # The loop has closed already.
                self._loop.call_soon_threadsafe(self._scope.cancel)

    def call(self, name: str, arguments: Mapping[str, Any]) -> Future[ReadResult | None]:
        """Start a call. Its result is None if the connection ends first."""
        assert self._loop
        work = self._call(name, dict(arguments))
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop)
        except RuntimeError:
            work.close()
            return Future()

    def _fail(self, problem: str) -> None:
        self._on_failure(problem)
        self.end()

    async def _run(self) -> None:
        with anyio.CancelScope() as self._scope:
            self._loop = asyncio.get_running_loop()
            if self._is_ending.is_set():
                return
            silence = f"The server did not answer within {duration(limits.START_SECONDS)}."
            timer = self._loop.call_later(limits.START_SECONDS, self._fail, silence)
            try:
                # The handshake comes first: some older servers exit or stay silent when they are
                # sent the newer `server/discover`.
                if not await self._serve("legacy", timer):
                    await self._serve("auto", timer)
            except Exception as error:
                self._fail(self._explained(error))

    async def _serve(self, mode: str, start_timer: asyncio.TimerHandle) -> bool:
        """Serve until cancelled. Return False if the server refuses the handshake."""
        client = Client(
            self._transport.open(),
            mode=mode,
            client_info=types.Implementation(name="Fireside", version=VERSION),
            message_handler=self._receive,
            log_level="info",
            middleware=[spare_schemas],
            cache=None,
            validate_tool_results=False,
        )
        try:
            async with client, anyio.create_task_group() as tasks:
                self._client = client
                if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    tasks.start_soon(self._subscribe, client)
                self._on_tools(await fetch_tools(client))
                start_timer.cancel()
                await self._follow_tools(client)
        except Exception as error:
            if mode == "legacy" and not self._client and type(_cause(error)) is MCPError:
                return False
            raise
        return True

    async def _follow_tools(self, client: Client) -> None:
        while True:
            await self._tools_changed.wait()
            self._tools_changed.clear()
            with anyio.fail_after(limits.CALL_SECONDS):
                self._on_tools(await fetch_tools(client))
            await anyio.sleep(_SECONDS_BETWEEN_LISTS)

    async def _subscribe(self, client: Client) -> None:
        """Since the protocol of 2026, a server tells of changes only when it is asked to."""
        try:
            async with client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._tools_changed.set()
        except Exception as error:
            self._log.add(f"Changes of the tools are not reported. {self._explained(error)}")

    async def _receive(self, message: IncomingMessage) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._tools_changed.set()
        elif isinstance(message, types.LoggingMessageNotification):
            data = message.params.data
            text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
            self._log.add(f"{message.params.level}: {text}")

    async def _call(self, name: str, arguments: dict[str, Any]) -> ReadResult | None:
        assert self._client
        started = anyio.current_time()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            extended = anyio.current_time() + limits.CALL_SECONDS
            scope.deadline = min(extended, started + limits.LONGEST_CALL_SECONDS)

        try:
            with anyio.fail_after(limits.CALL_SECONDS) as scope:
                result = await self._client.call_tool(
                    name, arguments, progress_callback=on_progress
                )
            redact = self._log.redact if result.is_error else self._redact_result
            return functools.partial(outcome_of, result, name, redact)
        except TimeoutError:
            # It may hang for good, so the next call gets a new one.
            self._fail(f"The server did not answer within {duration(scope.deadline - started)}.")
        except Exception as error:
            if _is_lost(error):
                self._fail(self._explained(error))
            else:
                failure = Outcome(shortened(self._log.redact(self._explained(error))), "error")
                return lambda _cancel: failure
        return None

    def _explained(self, error: BaseException) -> str:
        error = _cause(error)
        if known := self._transport.explained(error):
            return known
        match error:
            case ServerError():
                return str(error)
            case TimeoutError():
                return "The server has stopped answering."
            case SessionNotFoundError():
                return "The server has forgotten this connection, perhaps because it was restarted."
            case ConnectionClosedError():
                return "The server closed the connection."
            case MCPError():
                return f"The server answered with an error: {error}"
            case ValidationError():
                first = error.errors()[0]
                place = ".".join(map(str, first["loc"]))
                return f"The server's answer does not follow the protocol. {place}: {first['msg']}."
        return f"The connection failed with {type(error).__name__}: {error}"


def _is_lost(error: Exception) -> bool:
    """Return whether the answer was lost, as opposed to being an error of the server's."""
    return isinstance(error, ConnectionClosedError | SessionNotFoundError) or (
        isinstance(error, MCPError) and str(error).startswith("SSE stream failed")
    )


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
