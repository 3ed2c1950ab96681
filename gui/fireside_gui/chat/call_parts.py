"""A reply's calls and their results, as display parts."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from fireside.chats.records import Node
from fireside.tools.builtin.catalogue import SERVER
from fireside.tools.toolbox import UNFINISHED
from fireside.values.text import spelled_out
from fireside.values.tools import CutCall, Status, ToolCall
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.state.answers import Calls
from fireside_gui.state.tool_loop import Caution
from fireside_gui.text.literal import argument_parts, plain_parts
from fireside_gui.text.parts import Part, Span, styled

_LONGEST_PREVIEW = 40
_STATUSES: dict[Status, tuple[str, str]] = {
    "ok": ("Done", "good"),
    "error": ("Failed", "bad"),
    "declined": ("Declined", "quiet"),
    "unfinished": ("No result", "accent"),
}
_MAY_HAVE_RUN = "No result is known, but this call may have run."
_CAUTIONS: dict[Caution, str] = {
    "missing": "This chat does not have this tool, so it cannot be run.",
    "repeat": "The same call gave no result before, so it may have run already.",
    "changed": "The tool or its server has changed since you allowed it.",
}


class CallDisplay(NamedTuple):
    """All that decides how the calls at a message show."""

    calls: Calls = Calls()
    state: Literal["", "writing", "asking", "running", "waiting"] = ""
    """What the chat is doing about them. With "running", the message is the result to come."""
    is_repeatable: bool = False
    servers: tuple[str, ...] = ()
    """Those of the calls that are not finished, which have none saved."""
    caution: Caution = ""
    decision_height: int = 0
    """The room to leave for the buttons, under the call that is asked about."""


def result_parts(node: Node, display: CallDisplay, *, is_unfolded: bool) -> list[Part]:
    """Return a line that sums up a call and its result, and what that opens to."""
    call, is_running = display.calls.answered, display.state == "running"
    is_open = is_unfolded or display.is_repeatable  # Whoever may repeat a call must see it.
    parts = [_summary(node, call, is_open=is_open, is_running=is_running)]
    if is_open:
        parts += result_details(node, call)
    if _status(node) == "unfinished" and not is_running:
        note = [styled(_MAY_HAVE_RUN)]
        if display.is_repeatable:
            note += [styled("\u2003"), styled("Run\u00a0again", "accent", "bold", link="rerun")]
        parts.append(Part("toggle", tuple(note), within="reasoning"))
    return parts


def result_details(node: Node, call: ToolCall | None) -> list[Part]:
    """Return the whole call and the whole result. They are set apart as reasoning is."""

    def label(text: str) -> Part:
        return Part("call", (styled(text, "small", "bold"),), within="reasoning")

    parts = []
    if call:
        parts += [label(f"Call to {spelled_out(call.name)}")]
        parts += argument_parts(call.text, "reasoning")
    if node.text != UNFINISHED and (node.text or not node.message.images):
        parts += [label("Result"), *plain_parts(node.text, "reasoning")]
    return parts


def open_call_parts(node: Node, display: CallDisplay) -> Iterator[Part]:
    """Yield a card for each call that has no result.

    Those in line behind the first get one line each until their turn, so that it stays in view.
    """
    for number, call in enumerate(display.calls.unanswered):
        if number and display.state:
            name = styled(shortened(call.name), "bold", icon="tool")
            yield Part("toggle", (name, styled(f"{_given(call)}{_from(call)} · Waits its turn")))
            continue
        yield from _card(call.name, call.server, call.text)
        if display.state == "asking":
            if display.caution:
                yield _note(styled(_CAUTIONS[display.caution], "accent"))
            yield Part("gap", level=display.decision_height, within="call")
        elif display.state != "writing":
            yield _note(styled("Waits its turn" if display.state else "Not run"))
    for number, cut in enumerate(node.message.cut_calls):
        server = "".join(display.servers[number : number + 1])
        yield from _card(cut.name, server, cut.arguments)
        if display.state != "writing":
            yield _cut_note(cut)


def described(call: ToolCall) -> str:
    """Return a call's name and server, in words."""
    return ", ".join(filter(None, (shortened(call.name), shortened(_server(call.server)))))


def spoken(node: Node, calls: Calls) -> str:
    """Return a message with its calls, for a screen reader."""
    call, label = calls.answered, _STATUSES[_status(node)][0]
    lead = [f"{described(call) if call else 'A tool'}: {label}."] if node.role == "tool" else []
    open_calls = (f"Call to {described(it)}: {it.text}" for it in calls.unanswered)
    cut = (f"A call was not run. {it.problem}" for it in node.message.cut_calls)
    return " ".join(filter(None, (*lead, node.text, *open_calls, *cut)))


def _card(name: str, server: str, arguments: str) -> list[Part]:
    place = [styled(f" · {spelled_out(_server(server))}", "small")] if server else []
    head = Part("call", (styled(spelled_out(name) or "A call", "bold"), *place), within="call")
    return [head, *argument_parts(arguments, "call")]


def _summary(node: Node, call: ToolCall | None, *, is_open: bool, is_running: bool) -> Part:
    status, result = _status(node), node.message.result
    label, color = ("Running…", "accent") if is_running else _STATUSES[status]
    name = shortened(result.name if result else "") or "A tool"
    about = ("" if is_open else _given(call)) + _from(call) if call else ""
    says_more = status != "declined" and node.text != UNFINISHED
    said = _preview(node.text) if says_more and not is_open else ""
    return Part(
        "toggle",
        (
            styled(name, "bold", link="fold", icon="chevron-down" if is_open else "chevron-right"),
            styled(f"{about} · ", link="fold"),
            styled(label, color, link="fold"),
            styled(f": {said}" if said else "", link="fold"),
        ),
    )


def _given(call: ToolCall) -> str:
    values = (
        each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)
        for each in call.arguments.values()
    )
    return f" ({_preview(', '.join(values))})" if call.arguments else ""


def _from(call: ToolCall) -> str:
    return f" · {shortened(_server(call.server))}" if call.server else ""


def _preview(text: str) -> str:
    """Return how a text begins, on one line."""
    start = one_line(text[: 8 * _LONGEST_PREVIEW])
    is_cut = len(start) > _LONGEST_PREVIEW or len(text) > 8 * _LONGEST_PREVIEW
    return shortened(start[:_LONGEST_PREVIEW].rstrip()) + "…" * is_cut


def _status(node: Node) -> Status:
    return result.status if (result := node.message.result) else "ok"


def _server(name: str) -> str:
    return "built in" if name == SERVER else name


def _cut_note(cut: CutCall) -> Part:
    return _note(styled("Not run", "accent"), styled(f" · {shortened(cut.problem, 300)}"))


def _note(*spans: Span) -> Part:
    return Part("toggle", spans, within="call")
