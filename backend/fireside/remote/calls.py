"""Assembling tool calls from the deltas of a stream, which each server cuts in its own way."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from fireside.formats import json_text
from fireside.remote.connection import Json
from fireside.values.errors import FormatError, InputError
from fireside.values.events import CallPiece
from fireside.values.request import TurnRequest
from fireside.values.text import well_formed
from fireside.values.tools import CutCall, ToolCall, new_call_id


@dataclass
class _Call:
    index: object
    server_id: object
    id: str = field(default_factory=new_call_id)
    """Our own, since a server's may be missing, repeated, or unfit for the next model."""
    name: str = ""
    arguments: str = ""
    shown: int | None = None
    """How much of the arguments has gone out in pieces, once a first piece has."""

    @property
    def is_whole(self) -> bool:
        return self.arguments.rstrip().endswith("}") and isinstance(self.read(), ToolCall)

    def read(self) -> ToolCall | CutCall:
        if not self.name:
            return self.refused("It names no tool.")
        try:
            arguments = json_text.parse(self.arguments.strip() or "null")
            return ToolCall(self.id, self.name, {} if arguments is None else arguments)
        except (FormatError, InputError) as error:
            return self.refused(str(error))

    def refused(self, problem: str) -> CutCall:
        return CutCall(self.name, self.arguments, problem)


class CallAssembler:
    """Turns the items of `delta.tool_calls` into the pieces and calls of a local turn."""

    def __init__(self, request: TurnRequest) -> None:
        self._choice = request.tool_choice
        self._offered = {each.name for each in request.tools}
        self._allowed = {each.name for each in self._choice.among(request.tools)}
        self._calls: list[_Call] = []

    def feed(self, item: Json) -> Iterator[CallPiece]:
        function, index, server_id = item.get("function") or {}, item.get("index"), item.get("id")
        name, arguments = well_formed(function.get("name") or ""), _text(function.get("arguments"))
        call = next((it for it in reversed(self._calls) if index in (None, it.index)), None)
        if not call or self._begins_another(call, server_id, name, arguments):
            if not (name or arguments or server_id):
                return
            self._calls.append(call := _Call(index, server_id))
        if name != call.name:  # A name may come in pieces, or again with every piece.
            call.name += name
        if not (arguments == call.arguments and call.is_whole):  # So may all of a call, at its end.
            call.arguments += arguments
        is_named = bool(call.name and call.arguments) or call.name in self._offered
        if is_named and call.shown != len(call.arguments):
            yield CallPiece(call.id, call.name, call.arguments[call.shown :])
            call.shown = len(call.arguments)

    def finish(self, *, was_cut: bool) -> tuple[tuple[ToolCall, ...], tuple[CutCall, ...]]:
        """Return the calls that may be run, and those that may not."""
        whole: list[ToolCall] = []
        cut: list[CutCall] = []
        for call in self._calls:
            if was_cut and call is self._calls[-1] and not call.is_whole:
                cut.append(CutCall(call.name, call.arguments))
            elif call.name in self._offered - self._allowed:
                cut.append(call.refused("The tool choice does not allow this tool."))
            elif whole and not self._choice.is_parallel:
                cut.append(call.refused("Only one call was allowed."))
            elif isinstance(read := call.read(), ToolCall):
                whole.append(read)
            else:
                cut.append(read)
        return tuple(whole), tuple(cut)

    def _begins_another(self, call: _Call, server_id: object, name: str, arguments: str) -> bool:
        """Some servers give all calls one index or none, and one id or none."""
        if not (name and call.name):
            return False
        if server_id and call.server_id and server_id != call.server_id:
            return True
        if name != call.name:
            return bool(call.arguments) or {name, call.name} <= self._offered
        is_repeat = bool(call.server_id) and arguments in ("", call.arguments)
        return call.is_whole and not is_repeat


def _text(arguments: object) -> str:
    if arguments is None:
        return ""
    is_text = isinstance(arguments, str)
    return well_formed(str(arguments) if is_text else json.dumps(arguments, ensure_ascii=False))
