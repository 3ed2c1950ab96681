"""The MCP servers of a command: those of `--mcp-config`, and the window's."""

import functools
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from fireside.cli.console import Console
from fireside.files.text import read_text
from fireside.tools.mcp.config import ServerConfig, ServerError, ServerTool
from fireside.tools.mcp.connection import McpServer
from fireside.tools.mcp.limits import START_SECONDS
from fireside.tools.mcp.pasted import MAX_CHARACTERS, parse_servers
from fireside.tools.mcp.store import ServerStore
from fireside.tools.server_tools import offered_by
from fireside.tools.toolbox import OfferedTool, key_of
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError
from fireside.values.text import spelled_out
from fireside.values.wording import duration

_LOG_LINES = 5


class Servers:
    """A server of the file offers all its tools, and stands in for the window's of that name."""

    def __init__(self, path: Path | None) -> None:
        configs = _read_config(path) if path else []
        self._of_file = {it.name: McpServer(it, store=_NamedByUser()) for it in configs}
        self._started: set[McpServer] = set()
        self._awaited: set[McpServer] = set()

    def of_file(self) -> list[OfferedTool]:
        return [tool for each in self._of_file.values() for tool in offered_by(each)]

    def of_window(self) -> list[OfferedTool]:
        """Return the tools as they were last listed. No server is started for that."""
        return [tool for each in self._saved for tool in offered_by(each)]

    def start(self, keys: Collection[str], console: Console) -> list[McpServer]:
        """Start the file's servers, and those that have one of these tools, once."""
        saved = self._saved if keys else ()
        wanted = (it for it in saved if any(k.startswith(key_of(it.config.name, "")) for k in keys))
        servers = [*self._of_file.values(), *wanted]
        for each in (it for it in servers if it not in self._started):
            if each.config.name in self._of_file:
                command = each.config.description.partition("\n")[0]
                console.warn(f"Starting {each.config.name}: {command}")
            self._started.add(each)
            each.start()
        return servers

    def wait(self, keys: Collection[str], cancel: Cancel, console: Console) -> None:
        """Wait for the first start of each server that is needed. One that fails is a warning."""
        for each in (it for it in self.start(keys, console) if it not in self._awaited):
            if each.state == "starting":
                line = f"Waiting up to {duration(START_SECONDS)} for {each.config.name} to start…"
                with console.waiting(line), suppress(ServerError):
                    each.wait_until_ready(cancel)
            self._awaited.add(each)
            for fault in each.faults:
                console.warn(f"{each.config.name}: {spelled_out(fault)}")
            if problem := each.problem:
                console.warn(f"The server {each.config.name} did not start. {problem}")
                for line in each.log.splitlines()[-_LOG_LINES:]:
                    if line not in problem:
                        console.say(f"  {spelled_out(line)}")

    def close(self) -> None:
        for each in self._started:  # First, so that they end side by side.
            each.stop()
        for each in self._started:
            each.close()

    @functools.cached_property
    def _saved(self) -> list[McpServer]:
        return [McpServer(it) for it in ServerStore().servers() if it.name not in self._of_file]


class _NamedByUser(ServerStore):
    """Naming a file on the command line is consent to run it. Nothing of it is stored."""

    def is_trusted(self, config: ServerConfig) -> bool:
        return True

    def with_secrets(self, config: ServerConfig) -> ServerConfig:
        return config

    def known_tools(self, config: ServerConfig) -> tuple[ServerTool, ...]:
        return ()

    def remember_tools(self, config: ServerConfig, tools: tuple[ServerTool, ...]) -> None:
        pass


def _read_config(path: Path) -> list[ServerConfig]:
    text = read_text(path, 4 * MAX_CHARACTERS)
    try:
        return parse_servers(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
