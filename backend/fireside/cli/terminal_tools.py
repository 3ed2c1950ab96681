"""All the tools of a `fireside run`: the caller's, the built-in ones, and those of servers."""

import argparse
import dataclasses
import functools
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fireside.chats.chat_setup import ChatSetup
from fireside.chats.records import Node
from fireside.cli.calls import tool_line
from fireside.cli.console import Console
from fireside.cli.json_files import read_tools
from fireside.cli.session import Session
from fireside.documents.hits import Hit
from fireside.tools.builtin.catalogue import TITLES, builtin_tools
from fireside.tools.loop import choice_for
from fireside.tools.toolbox import OfferedTool, Toolbox
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError, UsageError
from fireside.values.spelling import did_you_mean
from fireside.values.text import spelled_out
from fireside.values.tools import Tool, ToolCall, ToolChoice

if TYPE_CHECKING:
    from fireside.cli.current_collections import CurrentCollections
    from fireside.cli.servers import Servers


class TerminalTools:
    """The files are read and checked at once, so that a mistake costs no load."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.toolbox = Toolbox()
        """Those that are run here, as of the last `prepare`."""
        self._callers = read_tools(arguments.tools) if arguments.tools else ()
        self._given_choice = ToolChoice.of(arguments.tool_choice)
        self._config = arguments.mcp_config
        self._servers: Servers | None = None
        if self._config:
            self._opened_servers()
        self._began = time.time()
        self._missed: set[str] = set()

    @property
    def definitions(self) -> tuple[Tool, ...]:
        return (*self._callers, *self.toolbox.definitions)

    @property
    def runs_calls(self) -> bool:
        return bool(self._config or self.toolbox)

    def is_callers(self, call: ToolCall) -> bool:
        """Return whether it is for a tool of `--tools`, and so is returned and not run."""
        return not call.server and any(each.name == call.name for each in self._callers)

    def choice(self, nodes: Sequence[Node]) -> ToolChoice:
        """Return the choice for the next reply. Calls from before this run do not satisfy it."""
        ours = (it for it in nodes if it.role == "user" or (it.setup and it.created >= self._began))
        return choice_for([each.message for each in ours], self._choice)

    def start(self, setup: ChatSetup, console: Console) -> None:
        """Start the servers that a set-up needs, in the background."""
        if (keys := _of_servers(setup)) or self._config:
            self._opened_servers().start(keys, console)

    def prepare(self, setup: ChatSetup, session: Session, console: Console) -> Toolbox:
        """Wait for a set-up's servers, and take the tools that they have now."""
        of_file: list[OfferedTool] = []
        if (keys := _of_servers(setup)) or self._config:
            servers = self._opened_servers()
            session.run(lambda cancel: servers.wait(keys, cancel, console))
            of_file = servers.of_file()
        known = self._choosable(setup, with_servers=bool(keys))
        chosen = [*(each for each in known if each.key in setup.tools), *of_file]
        self.toolbox = Toolbox(chosen, reserved=(each.name for each in self._callers))
        for key in sorted({*setup.tools} - {each.key for each in chosen} - self._missed):
            self._missed.add(key)
            console.warn(spelled_out(f"The tool {key} is not there now, so it is left out."))
        self._check_choice()
        return self.toolbox

    def listing(self, setup: ChatSetup) -> Iterator[str]:
        """Yield a line for each tool that is on, or can be switched on."""
        for each in self._choosable(setup):
            yield f"{'on ' if each.key in setup.tools else 'off'} {tool_line(each.key, each.tool)}"
        for each in self._opened_servers().of_file():
            yield f"on  {tool_line(each.key, each.tool)}"
        for tool in self._callers:
            yield f"on  {tool_line(tool.name, tool)}"

    def switched(self, setup: ChatSetup, name: str) -> ChatSetup:
        """Switch a built-in tool, or one of the window's servers, on or off."""
        known = Toolbox(self._choosable(setup))
        key = name if name in setup.tools else (found := known.named(name)) and found.key
        if not key:
            hint = did_you_mean(name, (each.key for each in known))
            raise InputError(f"{name} is no tool that can be switched.{hint}")
        others = tuple(each for each in setup.tools if each != key)
        return dataclasses.replace(setup, tools=others if key in setup.tools else (*others, key))

    def close(self) -> None:
        if self._servers:
            self._servers.close()

    def _choosable(self, setup: ChatSetup, *, with_servers: bool = True) -> list[OfferedTool]:
        of_window = self._opened_servers().of_window() if with_servers else ()
        return [*builtin_tools(self._search, setup.collections), *of_window]

    @property
    def _choice(self) -> ToolChoice:
        """As in `--allow-tool`, a tool that is run here may be named as `SERVER/NAME`."""
        names = tuple(map(self._name_for_model, self._given_choice.names))
        return dataclasses.replace(self._given_choice, names=names)

    def _name_for_model(self, name: str) -> str:
        is_callers = any(each.name == name for each in self._callers)
        return found.tool.name if not is_callers and (found := self.toolbox.named(name)) else name

    def _check_choice(self) -> None:
        names = [each.name for each in self.definitions]
        if self._choice.mode == "required" and not names and not self._config:
            raise UsageError("--tool-choice needs --tools, --builtin-tool or --mcp-config")
        for name in (each for each in self._choice.names if each not in names):
            hint = did_you_mean(name, (*names, "auto", "none", "required"))
            raise InputError(f"--tool-choice names {name}, which is not among the tools.{hint}")

    def _opened_servers(self) -> "Servers":
        from fireside.cli.servers import Servers

        self._servers = self._servers or Servers(self._config)
        return self._servers

    def _search(self, names: Sequence[str], query: str, limit: int, cancel: Cancel) -> list[Hit]:
        with Console() as console:
            for name in names:
                self._collections.update(name, cancel, console)
        return self._collections.search(names, query, limit, cancel)

    @functools.cached_property
    def _collections(self) -> "CurrentCollections":
        from fireside.cli.current_collections import CurrentCollections

        return CurrentCollections()


def _of_servers(setup: ChatSetup) -> list[str]:
    return [key for key in setup.tools if key not in TITLES]
