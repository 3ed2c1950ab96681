"""The states of one chat's replies, between which a `ReplyControl` moves.

    Idle ──start──▶ Replying ──stop──▶ Stopping ──the engine's `Done`──▶ Idle
    Idle ──an action needs a model that is loading──▶ WaitingForModel ──loaded──▶ Idle
    Idle ──an action needs documents searched or read──▶ WaitingForDocuments ──done──▶ Idle
    Idle ──a call is allowed──▶ RunningTool ──its result, or stop──▶ Idle
    Idle ──start, with variants──▶ Comparing ──each version has ended──▶ Choosing ──pick──▶ Idle
    Idle ──compare the versions that there are──▶ Choosing

A reply that ends by itself goes from Replying to Idle. So does one whose calls wait for the user:
that they wait is known from the branch alone, and so outlasts a restart. Each chat has its own
machine and its own ticket, so any number of chats can be replying at once.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from fireside.chats.records import Node
from fireside.values.events import Progress
from fireside.values.request import TurnRequest
from fireside.values.tools import ToolCall
from fireside.values.work import Ticket
from fireside_gui.state.comparison import Comparison
from fireside_gui.state.reply_run import ReplyRun

Action = Callable[[], object]


@dataclass(frozen=True)
class Idle:
    """No reply is running, and no action is waiting."""


@dataclass(frozen=True)
class WaitingForModel:
    """`action`, such as Regenerate, runs once the model that is loading is ready."""

    action: Action


@dataclass
class WaitingForDocuments:
    """Documents are searched for a message, or read in full. `action` runs once that is done."""

    action: Action | None
    reading: Ticket | None = None
    """That of "Read all of it". Stop leaves a search running, since its index is needed again."""
    progress: Progress | None = None
    request: TurnRequest | None = None
    """What the model is reading."""


@dataclass(frozen=True)
class RunningTool:
    """A job runs `call`. Until that ends, `result` says that no result came."""

    call: ToolCall
    result: Node
    ticket: Ticket
    began: float = field(default_factory=time.monotonic)


@dataclass
class Replying:
    """The engine or a remote server has the request."""

    run: ReplyRun
    rollback: Action | None
    """Undoes what was prepared for the reply, if the reply produces no message."""
    retry_from: Node | None
    """What "Try again" regenerates in that case. With none, it sends the draft again."""
    next_state: Idle | WaitingForModel = field(default_factory=Idle)


@dataclass
class Stopping:
    """The reply is cancelled. Its last text is awaited, and then `actions` run in order."""

    reply: Replying
    actions: list[Action] = field(default_factory=list)


@dataclass(frozen=True)
class Comparing:
    """Several versions are being written, each into a fork of the branch."""

    comparison: Comparison
    settle: Action
    """Has the branch show the first of them or, if none has come, what it showed before."""


@dataclass(frozen=True)
class Choosing:
    """Versions show side by side. Their calls, and queued messages, wait for the user's pick."""

    comparison: Comparison


State = (
    Idle
    | WaitingForModel
    | WaitingForDocuments
    | RunningTool
    | Replying
    | Stopping
    | Comparing
    | Choosing
)
