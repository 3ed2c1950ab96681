"""The requests that the engine's `Worker` accepts, and the answers that it sends back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import FiresideError, for_user
from fireside.values.events import Event, PromptView
from fireside.values.info import ModelInfo
from fireside.values.parts import Image
from fireside.values.request import TurnRequest


@dataclass(frozen=True)
class Load:
    """Answered with `Progress` events and a `ModelInfo`."""

    path: Path
    engine: Engine = field(default_factory=Engine)
    tunes: bool = False
    is_for_server: bool = False
    """Whether several replies at once will be the rule, and not the exception."""


@dataclass(frozen=True)
class Unload:
    """Answered with `Unloaded`."""


@dataclass(frozen=True)
class Unloaded:
    """No model is loaded now. A `Load` says so too, once its file has passed the first checks."""


@dataclass(frozen=True)
class ShowPrompt:
    """Answered with a `PromptView`."""

    turn: TurnRequest


@dataclass(frozen=True)
class Score:
    """Answered with `Progress`, and a `Logprob` for each token of the reply that ends the turn."""

    turn: TurnRequest


@dataclass(frozen=True)
class Count:
    """Answered with the number of tokens that a text or a picture takes."""

    subject: str | Image


@dataclass(frozen=True)
class SaveCache:
    """A chat has been left: save the idle slots now, before anyone waits for that."""


@dataclass(frozen=True)
class DeleteCache:
    """Delete all that the engine and the cache hold of a chat."""

    chat: str


@dataclass(frozen=True)
class DeleteTiles:
    """A picture has left a chat's draft unsent: delete what reading ahead has saved of it."""

    chat: str
    digest: str


@dataclass(frozen=True)
class ReadAhead:
    """A turn that may come. It is no request: nobody waits for it, and it is never answered."""

    turn: TurnRequest
    is_whole: bool
    """Whether its last message is taken as finished."""

    def leads_to(self, later: TurnRequest) -> bool:
        """Whether `later` will use most of what is being read for this."""
        *earlier, last = self.turn.messages
        before = replace(self.turn, messages=tuple(earlier))
        same_history = replace(later, messages=later.messages[:-1]) == before
        typed = last.content if self.is_whole else last.content.rstrip()
        newest = later.messages[-1]
        return same_history and newest.parts == last.parts and newest.content.startswith(typed)


@dataclass(frozen=True)
class Done:
    """The last answer to every request."""

    error: FiresideError | None = None


Request = (
    Load | Unload | ShowPrompt | Score | Count | SaveCache | DeleteCache | DeleteTiles | TurnRequest
)
Answer = Event | ModelInfo | PromptView | Unloaded | int | Done
Send = Callable[[Answer], object]


@dataclass(frozen=True, eq=False)
class ClientTurn:
    """A turn that another program asks the server for. The window's turns go before it."""

    model: Path
    engine: Engine | None
    """For loading the model. With none, it must be the one that is loaded."""
    request: Callable[[ModelInfo], TurnRequest]
    send: Send
    cancel: Cancel = field(default_factory=Cancel)


@dataclass(frozen=True, eq=False)
class Ticket:
    """A request's identity. Its `cancel` is set directly: a message would wait in the queue."""

    cancel: Cancel = field(default_factory=Cancel)


def finishing(work: Callable[[], object]) -> Done:
    """Run `work` on a background thread, where no exception may get lost."""
    try:
        work()
    except Exception as error:
        return Done(for_user(error))
    return Done()
