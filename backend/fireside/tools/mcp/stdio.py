"""A server that is a child process. The package's own transport reads lines of any length."""

import json
import os
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

import anyio
import anyio.abc
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.os.win32 import utilities as windows
from mcp.shared.message import SessionMessage

from fireside.process.watchdog import Watchdog
from fireside.tools.mcp import limits
from fireside.tools.mcp.config import ServerConfig
from fireside.tools.mcp.environment import located
from fireside.tools.mcp.log import Log
from fireside.values.text import well_formed

Incoming = SessionMessage | Exception
Streams = tuple[MemoryObjectReceiveStream[Incoming], MemoryObjectSendStream[SessionMessage]]
_PIPE_ERRORS = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError)
_EXIT_SECONDS = 1
_POLL_SECONDS = 0.02
_SECONDS_BETWEEN_CHECKS = 0.5
_LOGGED_BYTES = 65_536
# A pause after so many lines keeps a server that prints without end from slowing the window.
_LINES_AT_ONCE, _PAUSE_SECONDS = 50, 0.005


class StdioTransport:
    def __init__(self, config: ServerConfig, log: Log, fail: Callable[[str], object]) -> None:
        self._config, self._log, self._fail = config, log, fail
        self._last_words = ""

    def explained(self, error: BaseException) -> str:
        if isinstance(error, OSError) and error.strerror:
            return f"{self._config.command} cannot be run: {error.strerror}."
        return ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        program, env, folder = await anyio.to_thread.run_sync(located, self._config)
        to_session, incoming = anyio.create_memory_object_stream[Incoming]()
        outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
        with to_session, incoming, outgoing, from_session:
            async with AsyncExitStack() as stack:
                reading, writing = os.pipe()
                errors = threading.Thread(
                    target=self._log_errors, args=(os.fdopen(reading, "rb"),), daemon=True
                )
                errors.start()
                with os.fdopen(writing, "w") as pipe:
                    process = await stack.enter_async_context(
                        _running(program, list(self._config.args), env, folder, pipe)
                    )
                tasks = await stack.enter_async_context(anyio.create_task_group())
                stack.callback(tasks.cancel_scope.cancel)
                tasks.start_soon(self._read, process, to_session, errors)
                tasks.start_soon(self._watch, process, errors)
                tasks.start_soon(_write, process, from_session)
                yield incoming, outgoing

    async def _read(
        self,
        process: windows.ServerProcess,
        to_session: MemoryObjectSendStream[Incoming],
        errors: threading.Thread,
    ) -> None:
        assert process.stdout
        line, count = bytearray(), 0
        with suppress(*_PIPE_ERRORS):
            async for chunk in process.stdout:
                for piece in chunk.splitlines(keepends=True):
                    line += piece
                    if len(line) > limits.MESSAGE_BYTES:
                        self._fail(str(limits.too_large()))
                        return
                    if piece.endswith(b"\n"):
                        if message := self._message(line):
                            await to_session.send(SessionMessage(message))
                        line.clear()
                        if (count := count + 1) % _LINES_AT_ONCE == 0:
                            await anyio.sleep(_PAUSE_SECONDS)
            self._message(line)
            await _wait_for_exit(process)
            await self._report_exit(process, errors)

    def _message(self, line: bytearray) -> types.JSONRPCMessage | None:
        """Parse a line, or log it. What was printed without a line break may precede a message."""
        text = line.decode(errors="replace")
        before, brace, rest = text.partition("{")
        message = _parsed(brace + rest)
        if junk := before if message else text:
            self._log.add(junk[:_LOGGED_BYTES])
        return message

    async def _watch(self, process: windows.ServerProcess, errors: threading.Thread) -> None:
        """Notice an exit even if a child of the server holds its output open."""
        while process.returncode is None:
            await anyio.sleep(_SECONDS_BETWEEN_CHECKS)
        await anyio.sleep(_SECONDS_BETWEEN_CHECKS)  # Its last answer may still be on its way.
        await self._report_exit(process, errors)

    async def _report_exit(self, process: windows.ServerProcess, errors: threading.Thread) -> None:
        await anyio.to_thread.run_sync(errors.join, _SECONDS_BETWEEN_CHECKS)
        match process.returncode:
            case None:
                problem = "The server closed its output."
            case code if code < 0:
                problem = f"The server was ended by signal {-code}."
            case code:
                problem = f"The server exited with code {code}."
        self._fail(problem + (f" It last said: “{self._last_words}”" if self._last_words else ""))

    def _log_errors(self, pipe: BinaryIO) -> None:
        is_line_start = True
        with pipe:
            for count, piece in enumerate(iter(lambda: pipe.readline(_LOGGED_BYTES), b""), 1):
                if is_line_start and (text := piece.decode(errors="replace").rstrip()):
                    self._last_words = self._log.add(text)[:300]
                is_line_start = piece.endswith(b"\n")
                if count % _LINES_AT_ONCE == 0:
                    time.sleep(_PAUSE_SECONDS)


def _parsed(text: str) -> types.JSONRPCMessage | None:
    read = types.jsonrpc_message_adapter.validate_json
    with suppress(ValueError):
        return read(text, by_name=False)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return None
    with suppress(ValueError):  # JavaScript can cut a text between the halves of an emoji.
        return read(well_formed(json.dumps(data, ensure_ascii=False)), by_name=False)
    if "jsonrpc" in data and "method" not in data and type(data.get("id")) is int:
        # A request would otherwise wait for this answer until its time is up.
        error = types.ErrorData(code=types.PARSE_ERROR, message="It does not follow the protocol.")
        return types.JSONRPCError(jsonrpc="2.0", id=data["id"], error=error)
    return None


async def _write(
    process: windows.ServerProcess, from_session: MemoryObjectReceiveStream[SessionMessage]
) -> None:
    assert process.stdin
    async for each in from_session:
        line = each.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
        with suppress(*_PIPE_ERRORS):  # The reader reports a server that has gone.
            await process.stdin.send(line.encode())


@asynccontextmanager
async def _running(
    program: str, args: list[str], env: dict[str, str], folder: Path, errors: TextIO
) -> AsyncIterator[windows.ServerProcess]:
    """Run a program so that neither it nor its children outlive the block, or this process."""
    process: windows.ServerProcess
    with anyio.CancelScope(shield=True):
        if sys.platform == "win32":
            # It is put in a job, which Windows ends when our handle of it is closed.
            process = await windows.create_windows_process(program, args, env, errors, folder)
        else:
            watchdog = Watchdog()
            try:
                process = await anyio.open_process(
                    [program, *args],
                    env=env | watchdog.mark,
                    stderr=errors,
                    cwd=folder,
                    start_new_session=True,
                )
            except BaseException:
                watchdog.end_all()
                raise
            watchdog.watch_group(process.pid)
    try:
        yield process
    finally:
        with anyio.CancelScope(shield=True):
            assert process.stdin
            with anyio.move_on_after(_EXIT_SECONDS), suppress(*_PIPE_ERRORS):
                await process.stdin.aclose()
                await _wait_for_exit(process)
            if sys.platform == "win32":
                await windows.terminate_windows_process_tree(process)
            else:
                await anyio.to_thread.run_sync(watchdog.end_all)
            if isinstance(process, anyio.abc.Process):
                with anyio.move_on_after(_EXIT_SECONDS), suppress(*_PIPE_ERRORS):
                    await process.aclose()


async def _wait_for_exit(process: windows.ServerProcess) -> None:
    """`process.wait` would also wait for all children that share its pipes."""
    with anyio.move_on_after(_EXIT_SECONDS):
        while process.returncode is None:
            await anyio.sleep(_POLL_SECONDS)
