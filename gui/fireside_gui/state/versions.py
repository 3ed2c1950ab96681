"""The versions of a reply that a comparison shows: stored ones, and those that it writes."""

from collections.abc import Callable, Sequence

from fireside.chats.records import Node
from fireside.remote.service import RemoteModel
from fireside.values.errors import FiresideError
from fireside.values.events import CallPiece, Notice, Piece, Progress, PromptView, Reply
from fireside.values.logprobs import Logprob
from fireside.values.request import TurnRequest
from fireside.values.work import Answer, Done, Ticket
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.branch import Branch
from fireside_gui.state.reply_run import ReplyRun
from fireside_gui.state.variants import Prepared, Variant


class Version:
    """One answer to a question: a reply, or several steps if it has called tools."""

    def __init__(self, nodes: Sequence[Node] = ()) -> None:
        self._nodes = nodes
        self.is_writing = False
        """Whether it is being written, or waits for that."""

    @property
    def nodes(self) -> Sequence[Node]:
        return self._nodes

    @property
    def reply(self) -> Node | None:
        """Its last reply, whose model and speed stand for the whole."""
        return next((each for each in reversed(self.nodes) if each.role == "assistant"), None)


class NewVersion(Version):
    """A version that is written into a branch of its own. It has no node until its first piece."""

    def __init__(
        self,
        variant: Variant,
        model_name: str,
        branch: Branch,
        backend: Backend,
        changed: Callable[[], object],
        ended: Callable[[], object],
    ) -> None:
        super().__init__()
        self.variant, self.model_name, self.is_writing = variant, model_name, True
        self.run: ReplyRun | None = None
        self.waits_for = "Waiting for its turn…"
        self.progress: Progress | None = None
        self.error: FiresideError | None = None
        self.notices: list[str] = []
        self.prompt: PromptView | None = None
        """What a local model was given, once that has been asked for."""
        self._branch, self._backend = branch, backend
        self._changed, self._ended = changed, ended

    @property
    def nodes(self) -> Sequence[Node]:
        return [self.run.node] if self.run and self.run.node else []

    @property
    def remote_request(self) -> tuple[RemoteModel, TurnRequest] | None:
        model = self.variant.model
        return (model, self.run.request) if self.run and isinstance(model, RemoteModel) else None

    def begin(self, prepared: Prepared, ask: Callable[[TurnRequest, Listener], Ticket]) -> None:
        request, setup, toolbox = prepared
        self.run = ReplyRun(self._branch, request, ask(request, self._take), setup, toolbox, None)
        self.wait("Starting…")

    def wait(self, what: str, progress: Progress | None = None) -> None:
        self.waits_for, self.progress = what, progress
        self._changed()

    def stop(self) -> None:
        """End it with its last text. With no text to keep, there is no need to wait for that."""
        if self.run and self.nodes:
            self.run.ticket.cancel.set()
        else:
            self.end()

    def end(self, error: FiresideError | None = None) -> None:
        """End it now, without waiting for the engine."""
        if self.is_writing:
            if self.run:
                self._backend.abandon(self.run.ticket)
                if self.run.finish is None:
                    self.run.end(None)
            self.is_writing, self.error, self.progress = False, error, None
            self._ended()

    def _take(self, answer: Answer) -> None:
        assert self.run
        match answer:
            case Piece() | CallPiece():
                self.run.take(answer)
            case Logprob():
                self.run.record(answer)
            case Progress(_, done, total):
                self.progress = answer if done < total else None
            case Notice(text):
                self.notices.append(text)
            case Reply():
                self.run.end(answer)
            case Done(error):
                self.end(error)
        self._changed()
