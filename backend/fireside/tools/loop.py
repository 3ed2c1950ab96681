"""The agent loop: what to do next, decided from the stored conversation alone.

The terminal asks in a loop, and the window after each event. Both then do as the step says.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fireside.tools.toolbox import OfferedTool, Toolbox
from fireside.values.messages import Message
from fireside.values.tool_history import waiting_calls, well_paired
from fireside.values.tools import ToolCall, ToolChoice

STEP_LIMIT = 10


@dataclass(frozen=True)
class Ask:
    """Show the call and wait. The user's answer leads to a `Run`, or to `declined(call)`."""

    call: ToolCall
    tool: OfferedTool


@dataclass(frozen=True)
class Run:
    """Store `unfinished(call)` durably, then put the result of `Toolbox.run` in its place."""

    call: ToolCall
    tool: OfferedTool


@dataclass(frozen=True)
class Answer:
    """Store this result, for which nothing had to run."""

    call: ToolCall
    result: Message


@dataclass(frozen=True)
class AskModel:
    """Have the model write a new reply."""


@dataclass(frozen=True)
class AtLimit:
    """Stop and offer Continue: the model has called tools in this many replies in a row."""

    steps: int


@dataclass(frozen=True)
class Finished:
    """It is the user's turn."""


Step = Ask | Run | Answer | AskModel | AtLimit | Finished


def next_step(
    messages: Sequence[Message],
    toolbox: Toolbox,
    is_allowed: Callable[[OfferedTool], bool],
    *,
    is_live: bool,
    limit: int = STEP_LIMIT,
    continued_at: int = 0,
    is_callers: Callable[[ToolCall], bool] = lambda _call: False,
) -> Step:
    """Decide what follows a conversation.

    `is_live` says that the last reply has just ended with the finish `tool_calls`. Without it, as
    for a chat that was opened or a reply that was cut, even an allowed call is asked about.
    `continued_at` is how many messages there were when the user last chose Continue.
    A call that `is_callers` is left waiting, and finishes the turn once the others have results.
    """
    if waiting := waiting_calls(messages):
        if not (call := next((each for each in waiting if not is_callers(each)), None)):
            return Finished()
        if not (tool := toolbox.find(call)):
            return Answer(call, toolbox.unknown(call))
        is_risky = tool.needs_approval and may_have_run(messages, call)
        return Run(call, tool) if is_live and is_allowed(tool) and not is_risky else Ask(call, tool)
    if not messages or messages[-1].role not in ("user", "tool"):
        return Finished()
    steps = steps_taken(messages[continued_at:])
    return AtLimit(steps) if steps >= limit else AskModel()


def may_have_run(messages: Sequence[Message], call: ToolCall) -> bool:
    """Return whether no result came when a call just like this one was last started.

    A model that is told so will often make the call again.
    """
    paired, is_unfinished = well_paired(messages), False
    for at, reply in enumerate(paired):
        for place, other in enumerate(reply.tool_calls, at + 1):
            result = paired[place].result
            is_same = (other.name, other.arguments) == (call.name, call.arguments)
            if is_same and result and result.status != "declined":
                is_unfinished = result.status == "unfinished"
    return is_unfinished


def steps_taken(messages: Sequence[Message]) -> int:
    """Count the replies that have called tools since the user's last message."""
    steps = 0
    for message in reversed(messages):
        if message.role == "user":
            break
        steps += bool(message.tool_calls)
    return steps


def choice_for(messages: Sequence[Message], choice: ToolChoice) -> ToolChoice:
    """Return the choice for the next reply. A call is required once only, or none could answer."""
    return ToolChoice() if choice.mode == "required" and steps_taken(messages) else choice
