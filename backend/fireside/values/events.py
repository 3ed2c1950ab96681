"""What a load, a download or a turn reports."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from fireside.values.logprobs import Logprob
from fireside.values.parts import Image
from fireside.values.tools import CutCall, ToolCall

Stage = Literal[
    "download",
    "wait",
    "convert",
    "import",
    "load",
    "tune",
    "queue",
    "resize",
    "restore",
    "encode",
    "read",
    "recalculate",
    "score",
    "extract",
    "index",
    "embed",
    "read_all",
]
Finish = Literal["end", "stop", "length", "context", "cancelled", "error", "tool_calls"]


@dataclass(frozen=True)
class Progress:
    """How far a wait is: tokens, but bytes for files, seconds for wait and trials for tune.

    A turn that must wait for a slot reports the stage queue: 0 of 1, and 1 of 1 once it has one.
    The stage resize goes from 0 to 1 too. For documents, extract counts pages, index files,
    embed passages, and read_all the parts of a document. For pictures, encode counts tiles.
    """

    stage: Stage
    done: int
    total: int


@dataclass(frozen=True)
class Notice:
    """Something the user should know, which does not stop the turn."""

    text: str


@dataclass(frozen=True)
class ContextUse:
    """How full the model's context is, and the indexes of the messages that it no longer sees."""

    used: int
    size: int
    dropped: tuple[int, ...]


@dataclass(frozen=True)
class Piece:
    """The next piece of the answer or, if `is_reasoning`, of the reasoning before it."""

    text: str
    is_reasoning: bool = False


@dataclass(frozen=True)
class CallPiece:
    """The next piece of a call's arguments, as JSON text. A call's first piece may be empty.

    Only the `Reply` says whether the call was finished.
    """

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A turn's last event. `text` and `reasoning` are what its pieces join to."""

    text: str
    reasoning: str
    finish: Finish
    prompt_tokens: int
    reused_tokens: int
    generated_tokens: int
    dropped_messages: int
    first_token_seconds: float
    tokens_per_second: float
    seed: int
    gpu: bool
    valid: bool | None = None
    """With a constraint: whether the reply is a whole document that follows it."""
    problem: str = ""
    """Why it is not."""
    tool_calls: tuple[ToolCall, ...] = ()
    """The calls that it finished, for the caller to run."""
    cut_calls: tuple[CutCall, ...] = ()


def fields_of(reply: Reply) -> dict[str, Any]:
    """Return a reply as JSON has it: without the fields that do not apply."""
    absent: dict[str, object] = {"valid": None, "problem": "", "tool_calls": [], "cut_calls": []}
    calls = [{"id": it.id, "name": it.name, "arguments": it.arguments} for it in reply.tool_calls]
    fields = vars(reply) | {"tool_calls": calls, "cut_calls": list(map(asdict, reply.cut_calls))}
    return {name: value for name, value in fields.items() if (name, value) not in absent.items()}


@dataclass(frozen=True)
class Prompt:
    """Exactly what the model is given. A picture is a label in `text`, and negative `tokens`."""

    text: str
    tokens: tuple[int, ...]


class PlacedImage(NamedTuple):
    """A picture in a prompt, and the characters of the label that stands for it in the text."""

    span: range
    image: Image


@dataclass(frozen=True, kw_only=True)
class PromptView:
    """The whole conversation as rendered. Ranges count characters of `text`."""

    text: str
    controls: tuple[range, ...]
    dropped: tuple[range, ...]
    tokens: tuple[int, ...]
    """Those that are kept."""
    dropped_tokens: int
    dropped_messages: tuple[int, ...]
    context: int
    """How many tokens the model can see."""
    images: tuple[PlacedImage, ...] = ()
    image_tokens: tuple[int, ...] = ()
    """What each of the `images` costs."""

    def kept(self) -> Prompt:
        starts = (0, *(span.stop for span in self.dropped))
        ends = (*(span.start for span in self.dropped), None)
        parts = (self.text[start:end] for start, end in zip(starts, ends, strict=True))
        return Prompt("".join(parts), self.tokens)


@dataclass(frozen=True)
class Room:
    """What a prompt leaves of the context."""

    context: int
    tokens: int
    """How many more the last message could take, if every turn that may be dropped were."""
    dropped_messages: tuple[int, ...]


Event = Progress | Notice | ContextUse | Piece | CallPiece | Logprob | Reply
OnProgress = Callable[[Progress], object]


def ignore_progress(_progress: Progress) -> None:
    """The default `OnProgress`."""
