"""The flags of `fireside run` that give the model tools."""

import argparse
import dataclasses
from pathlib import Path

from fireside.chats.chat_setup import ChatSetup
from fireside.tools.builtin.catalogue import TITLES
from fireside.tools.loop import STEP_LIMIT

_BUILT_IN = {key.partition("/")[2]: key for key in TITLES}


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tools").add_argument
    add("--tools", metavar="FILE", type=Path, help="in OpenAI's form; calls are returned, not run")
    add(
        "--tool-choice",
        metavar="auto|none|required|NAME",
        default="auto",
        help="whether the first reply may call a tool, or must, or which",
    )
    add(
        "--builtin-tool",
        metavar="NAME",
        action="append",
        choices=(*_BUILT_IN, "all", "none"),
        help=f"{', '.join(_BUILT_IN)}, all or none; repeatable",
    )
    add("--mcp-config", metavar="FILE", type=Path, help="start the servers of an mcpServers file")
    add(
        "--allow-tool",
        metavar="NAME",
        action="append",
        default=[],
        help="a tool that may run unasked; repeatable. With no terminal, others are declined",
    )
    add(
        "--max-steps",
        metavar="N",
        type=_positive,
        default=STEP_LIMIT,
        help=f"stop after this many replies in a row that call tools. Default: {STEP_LIMIT}.",
    )


def with_builtin(setup: ChatSetup, names: list[str] | None) -> ChatSetup:
    """Replace a set-up's built-in tools with those of `--builtin-tool`, if that was given."""
    if names is None:
        return setup
    chosen = (key for name, key in _BUILT_IN.items() if name in names or "all" in names)
    others = (key for key in setup.tools if key not in TITLES)
    return dataclasses.replace(setup, tools=(*chosen, *others))


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)
