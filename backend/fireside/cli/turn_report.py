"""What `fireside run` says of a turn that is over: as JSON, or in sentences."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from fireside.cli import calls, logprobs
from fireside.cli.agent import Turn
from fireside.cli.console import Console
from fireside.cli.retrieval import listed
from fireside.values import narration, wording
from fireside.values.events import Finish, Reply, fields_of
from fireside.values.messages import Message
from fireside.values.sources import Sources
from fireside.values.tools import ToolCall

_NO_REPLY = Reply(
    text="",
    reasoning="",
    finish="tool_calls",
    prompt_tokens=0,
    reused_tokens=0,
    generated_tokens=0,
    dropped_messages=0,
    first_token_seconds=0,
    tokens_per_second=0,
    seed=0,
    gpu=False,
)


def as_fields(
    turn: Turn, failure: Finish | None, *, returns_calls: bool, runs_calls: bool, has_logprobs: bool
) -> dict[str, Any]:
    """Return the last reply's fields, with the calls of the whole turn."""
    reply = turn.reply or _NO_REPLY
    reply = dataclasses.replace(reply, tool_calls=turn.returned, finish=failure or reply.finish)
    fields = fields_of(reply)
    if returns_calls:
        fields.setdefault("tool_calls", [])
    if runs_calls or turn.steps:
        fields["steps"] = [_step_fields(*each) for each in turn.steps]
    if has_logprobs:
        fields["logprobs"] = list(map(logprobs.as_json, turn.logprobs))
    return fields


def print_ending(turn: Turn, sources: Sources | None, console: Console) -> None:
    """Print what follows the stream: returned calls, probabilities, warnings and sources."""
    if not turn.reply:
        return
    for call in turn.returned:
        console.result(calls.call_line(call))
    print_logprobs(turn, console)
    for remark in _remarks(turn.reply):
        console.warn(remark)
    for line in listed(sources) if sources else ():
        console.say(line)


def print_logprobs(turn: Turn, console: Console) -> None:
    for line in logprobs.table(turn.logprobs):
        console.say(line)


def _remarks(reply: Reply) -> Iterator[str]:
    if reply.finish == "context":
        yield f"{narration.ENDINGS['context']}."
    elif reply.dropped_messages:
        yield f"The model no longer sees {wording.count(reply.dropped_messages, 'message')}."
    if reply.problem and reply.finish not in ("cancelled", "error"):
        yield f"The reply is not valid. {reply.problem}"
    yield from call_remarks(reply)


def call_remarks(reply: Reply) -> Iterator[str]:
    yield from unrun_remarks(reply)
    yield from map(calls.cut_line, reply.cut_calls)


def unrun_remarks(reply: Reply) -> Iterator[str]:
    for call in reply.tool_calls if reply.finish != "tool_calls" else ():
        yield f"The reply was cut short, so this call was not run: {calls.call_line(call)}"


def limit_remark(turn: Turn) -> str:
    return f"Stopped at the limit of {wording.count(turn.limit_reached, 'step')} with tools."


def _step_fields(call: ToolCall, result: Message) -> dict[str, Any]:
    status = result.result.status if result.result else "ok"
    pictures = [each.name for each in result.images]
    return {
        "name": call.name,
        "arguments": call.arguments,
        "result": "\n\n".join(each for each in result.segments if isinstance(each, str)),
        "status": "error" if status == "unfinished" else status,
    } | ({"pictures": pictures} if pictures else {})
