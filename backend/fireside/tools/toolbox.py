"""The tools that a chat offers its model, whether built in or from a server, and running them."""

import collections
import dataclasses
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from fireside.tools.outcome import Outcome
from fireside.tools.shortening import shortened
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, for_user
from fireside.values.format import Format
from fireside.values.messages import Message
from fireside.values.spelling import did_you_mean
from fireside.values.text import well_formed
from fireside.values.tool_history import NOT_RUN
from fireside.values.tools import Tool, ToolCall

RunTool = Callable[[Mapping[str, Any], Cancel], Outcome]
UNFINISHED = "The tool was started, but no result came. It may have had effects."
DECLINED = "The user declined this call, so it was not run."
# What OpenAI and most other servers take as a name.
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]|^-")
_LONGEST_NAME = 64


@dataclass(frozen=True)
class OfferedTool:
    """A tool that can be run."""

    key: str
    """What a chat's set-up and a grant know it by: `builtin/calculate`, or `SERVER/name`."""
    server: str
    tool: Tool
    """What the model is told."""
    digest: str
    """Covers the definition and the server's command. A grant lapses when it changes."""
    run: RunTool = field(compare=False, repr=False)
    needs_approval: bool = True

    @classmethod
    def of(
        cls,
        server: str,
        name: str,
        description: str,
        schema: Mapping[str, Any],
        run: RunTool,
        *,
        origin: str = "",
    ) -> Self:
        """Take a tool as its server lists it. `origin` is that server's command or address.

        Raises `InputError` if the schema is not that of an object.
        """
        tool = Tool(valid_name(name), description, schema)
        covered = json.dumps([origin, name, tool.description, tool.parameters], sort_keys=True)
        digest = hashlib.sha256(covered.encode()).hexdigest()
        return cls(key_of(server, name), server, tool, digest, run)


class Toolbox:
    """An immutable set of tools, in which no two have the same name for the model."""

    def __init__(self, tools: Iterable[OfferedTool] = (), reserved: Iterable[str] = ()) -> None:
        """`reserved` are the names of other tools that the model is offered beside these."""
        # Sorted, so that the same choice makes the same prompt, which the cache then holds.
        by_key = sorted({each.key: each for each in tools}.items())
        apart = _named_apart([tool for _, tool in by_key], reserved)
        self._by_name = {it.tool.name: it for it in apart}
        self.definitions = tuple(each.tool for each in self)

    def __iter__(self) -> Iterator[OfferedTool]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def find(self, call: ToolCall) -> OfferedTool | None:
        """Return a call's tool. A call that was shown as one server's never goes to another."""
        found = self._by_name.get(call.name)
        return found if found and call.server in ("", found.server) else None

    def named(self, name: str) -> OfferedTool | None:
        """Return the one tool that a person means by its key, or by either of its names."""
        meant = [it for it in self if it.key in (name, key_of(it.server, name))]
        return self._by_name.get(name) or (meant[0] if len(meant) == 1 else None)

    def labelled(self, calls: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
        """Return the calls with their servers set, for saving and showing."""
        return tuple(
            dataclasses.replace(call, server=found.server) if (found := self.find(call)) else call
            for call in calls
        )

    def unknown(self, call: ToolCall) -> Message:
        """Return the result for a call that `find` has no tool for."""
        others = (name for name in self._by_name if name != call.name)
        text = f"There is no tool named {call.name[:150]}.{did_you_mean(call.name, others)}"
        return Message.result_of(call, text, "error")

    def run(self, call: ToolCall, cancel: Cancel, room: int) -> Message:
        """Run a call that has been approved, and return its result. It blocks, and never raises.

        `room` is how many tokens the context has left or, if that is not known, its size.
        """
        if not (found := self.find(call)):
            return self.unknown(call)
        outcome = _attempt(lambda: _check_arguments(found.tool, call, cancel))
        if cancel.is_set() or outcome is None:
            return Message.result_of(call, NOT_RUN, "declined")
        if outcome.status == "ok":
            outcome = _attempt(lambda: found.run(json.loads(call.text), cancel))
        if outcome is None or (cancel.is_set() and outcome.status == "error"):
            return unfinished(call)
        kept = shortened(dataclasses.replace(outcome, text=well_formed(outcome.text)), room)
        result = Message.result_of(call, kept.text, kept.status)
        return dataclasses.replace(result, parts=(*result.parts, *kept.images))


def key_of(server: str, name: str) -> str:
    return well_formed(f"{server}/{name}")


def unfinished(call: ToolCall) -> Message:
    """Return the result to store before a tool starts, which stands if the real one never comes."""
    return Message.result_of(call, UNFINISHED, "unfinished")


def declined(call: ToolCall) -> Message:
    return Message.result_of(call, DECLINED, "declined")


def _check_arguments(tool: Tool, call: ToolCall, cancel: Cancel) -> Outcome:
    """No grammar holds a remote model. A schema that we cannot check is left to its server."""
    from fireside.formats.check import UNCHECKED, violation  # The window starts without it.

    problem = violation(Format.json_schema(tool.schema), call.text, cancel)
    if problem and not problem.startswith(UNCHECKED):
        return Outcome(f"The arguments are not valid, so the tool was not run. {problem}", "error")
    return Outcome("")


def _attempt(work: Callable[[], Outcome]) -> Outcome | None:
    """Return a failure as an outcome, and nothing for work that was cancelled."""
    try:
        return work()
    except CancelledError:
        return None
    except Exception as error:
        return Outcome(str(for_user(error)), "error")


def valid_name(name: str) -> str:
    """Return a server's name for a tool as one that any model can be given."""
    return _NOT_IN_NAME.sub("_", name)[:_LONGEST_NAME] or "_"


def _named_apart(tools: list[OfferedTool], reserved: Iterable[str]) -> Iterator[OfferedTool]:
    """Where tools share a name, put the server's before it, and a number after it if need be."""
    uses = collections.Counter([*reserved, *(each.tool.name for each in tools)])
    taken = set(uses)
    for each in tools:
        name = each.tool.name
        if uses[name] > 1:
            name = stem = valid_name(f"{each.server[:20]}_{name}")
            number = 1
            while name in taken:
                number += 1
                name = f"{stem[: _LONGEST_NAME - 5]}_{number}"
            taken.add(name)
            each = dataclasses.replace(each, tool=dataclasses.replace(each.tool, name=name))
        yield each
