"""Another app's reply with its calls and results, and the messages that it becomes here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fireside.chats.importing.lenient import parsed
from fireside.chats.importing.markup import as_text, headed, paragraphs
from fireside.chats.records import EMPTY_DRAFT
from fireside.values.errors import InputError
from fireside.values.messages import Message, amended
from fireside.values.tools import ToolCall, ToolResult

NO_RESULT = "This call was imported, and its export holds no result."


class Prose(NamedTuple):
    """What the model wrote between two uses of tools. Calls after it are of a new step."""

    text: str
    reasoning: str


class Call(NamedTuple):
    """A call, with its arguments in any form."""

    name: str
    arguments: object
    key: str | None
    """The app's id for it, which its result may name."""
    server: str
    parameter: str
    """The name to give arguments that are not a JSON object."""
    id: str
    """Its id here, which is the same at every import."""

    @property
    def reasoning(self) -> str:
        """The call as text, which is how earlier versions kept it."""
        return headed(f"Tool call: {self.name}".removesuffix(": "), self.arguments)

    def part(self) -> ToolCall:
        name, given = "_".join(self.name.split()) or "tool", self.arguments
        arguments = parsed(given) if isinstance(given, str) else given
        if not isinstance(arguments, dict):
            arguments = {} if given in (None, "") else {self.parameter: given}
        try:
            return ToolCall(self.id, name, arguments, server=self.server)
        except InputError:  # Python reads NaN, which JSON lacks.
            return ToolCall(self.id, name, {self.parameter: as_text(given)}, server=self.server)


class Result(NamedTuple):
    """What a tool returned. The text is `None` where the export says that nothing came."""

    text: str | None
    key: str | None = None
    is_error: bool = False

    @property
    def reasoning(self) -> str:
        """The result as text, for one whose call is not in the export."""
        return headed("Tool result", self.text) if self.text else ""


Event = Prose | Call | Result


@dataclass
class _Step:
    """One reply here, and the results of its calls by their ids."""

    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    is_closed: bool = False
    """Whether a further call belongs to the next step."""

    @property
    def unanswered(self) -> list[Call]:
        return [each for each in self.calls if each.id not in self.results]


class Steps:
    """Sorts events into replies and results. `earlier` are calls that the message before made."""

    def __init__(self, events: Iterable[Event], earlier: Sequence[Call] = ()) -> None:
        self._steps = [_Step(calls=list(earlier), is_closed=True)]
        for event in events:
            match event:
                case Prose():
                    self._add_prose(event)
                case Call():
                    self._open_step().calls.append(event)
                case Result():
                    self._add_result(event)

    @property
    def unanswered(self) -> list[Call]:
        """The calls at the end that have no result. The next message may hold those."""
        return self._steps[-1].unanswered

    def messages(self, left_open: Sequence[Call] = ()) -> Iterator[Message]:
        """Yield the replies, each with a result for every call but those `left_open`."""
        for step in self._steps:
            calls = [each.part() for each in step.calls]
            if step is not self._steps[0]:
                reply = amended(EMPTY_DRAFT, role="assistant", content=step.text, parts=calls)
                yield amended(reply, reasoning=step.reasoning)
            for call, part in zip(step.calls, calls, strict=True):
                if call not in left_open:
                    yield result_message(part, step.results.get(call.id, Result(None)))

    def _open_step(self) -> _Step:
        if self._steps[-1].is_closed:
            self._steps.append(_Step())
        return self._steps[-1]

    def _add_prose(self, prose: Prose) -> None:
        self._steps[-1].is_closed |= bool(self._steps[-1].calls)
        if prose.text.strip() or prose.reasoning.strip():
            step = self._open_step()
            step.text = paragraphs(step.text, prose.text.strip("\n"))
            step.reasoning = paragraphs(step.reasoning, prose.reasoning)

    def _add_result(self, result: Result) -> None:
        if found := self._answered_by(result):
            step, call = found
            if before := step.results.get(call.id):  # ChatGPT stores one result as several.
                result = result._replace(text=paragraphs(before.text, result.text))
            step.results[call.id], step.is_closed = result, True
        elif result.text:
            self._add_prose(Prose("", result.reasoning))

    def _answered_by(self, result: Result) -> tuple[_Step, Call] | None:
        """Find the call by its id or, where either has none, by their order."""
        calling = [each for each in reversed(self._steps) if each.calls]
        for step in calling if result.key else ():
            for call in step.unanswered:
                if call.key == result.key:
                    return step, call
        for step in calling[:1]:
            fitting = [each for each in step.unanswered if not (each.key and result.key)]
            if fitting or (step is self._steps[-1] and not result.key):
                return step, fitting[0] if fitting else step.calls[-1]
        return None


def result_message(call: ToolCall, result: Result) -> Message:
    """Return a result as a message, of any size."""
    if result.text is None:
        return Message.result_of(call, NO_RESULT, "unfinished")
    part = ToolResult(call.id, call.name, "error" if result.is_error else "ok")
    return amended(EMPTY_DRAFT, role="tool", content=result.text, parts=(part,))
