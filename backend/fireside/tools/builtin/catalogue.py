"""The built-in tools' definitions. They are short, since each word costs time in every chat."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from fireside.tools.builtin.search import Search, SearchTool
from fireside.tools.outcome import Outcome
from fireside.tools.toolbox import OfferedTool, RunTool
from fireside.values.cancel import Cancel

SERVER = "builtin"
TITLES = {
    "builtin/calculate": "Calculator",
    "builtin/current_time": "Date and time",
    "builtin/search_documents": "Search in collections",
}
_TEXT = {"type": "string"}


def builtin_tools(
    search: Search | None = None, collections: Sequence[str] = ()
) -> tuple[OfferedTool, ...]:
    """Return them all. `search` is that of a `CollectionSearch`, if the caller has one to share.

    `collections` are the chat's. If it has none, all of the user's are searched.
    """
    return (
        _computing(
            "calculate",
            "Work out a math expression exactly, such as (2.5 + 3) * sqrt(16).",
            {"properties": {"expression": _TEXT}, "required": ["expression"]},
            _calculate,
        ),
        _computing(
            "current_time",
            "Get the date and time now: local, or in a time zone such as Asia/Tokyo.",
            {"properties": {"timezone": _TEXT}},
            _current_time,
        ),
        OfferedTool.of(
            SERVER,
            "search_documents",
            "Search the user's documents for passages.",
            {"properties": {"query": _TEXT}, "required": ["query"]},
            SearchTool(search, collections),
        ),
    )


def _computing(name: str, description: str, schema: Mapping[str, Any], run: RunTool) -> OfferedTool:
    """A tool that reads nothing of the user's and changes nothing needs no approval."""
    tool = OfferedTool.of(SERVER, name, description, schema, run)
    return dataclasses.replace(tool, needs_approval=False)


def _calculate(arguments: Mapping[str, Any], _cancel: Cancel) -> Outcome:
    from fireside.tools.builtin.calculator import calculate

    return Outcome(calculate(arguments["expression"]))


def _current_time(arguments: Mapping[str, Any], _cancel: Cancel) -> Outcome:
    from fireside.tools.builtin.clock import current_time

    return Outcome(current_time(arguments.get("timezone", "")))
