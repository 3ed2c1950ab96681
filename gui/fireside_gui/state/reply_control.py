"""The state machine of one chat's replies. `reply_states.py` has its states and a diagram."""

from collections.abc import Callable
from dataclasses import dataclass

from fireside.chats.chat_setup import ModelRef
from fireside.chats.records import Node
from fireside.formats.saved import format_of
from fireside.values.errors import FiresideError
from fireside.values.events import CallPiece, ContextUse, Notice, Piece, Progress, Reply
from fireside.values.logprobs import Logprob
from fireside.values.seeing import REFUSED_IMAGES, missing_images
from fireside.values.work import Answer, Done
from fireside_gui.state.alerts import Alert
from fireside_gui.state.branch import Branch
from fireside_gui.state.comparison import Comparison
from fireside_gui.state.reply_run import ReplyRun, with_recording
from fireside_gui.state.reply_states import (
    Action,
    Choosing,
    Comparing,
    Idle,
    Replying,
    RunningTool,
    State,
    Stopping,
    WaitingForDocuments,
    WaitingForModel,
)
from fireside_gui.state.services import ChatSignals, Services


@dataclass(frozen=True)
class ReplyHooks:
    """How a `ReplyControl` calls back into its chat."""

    failed: Callable[[FiresideError, Node | None], object]
    """Gets the error, and the message to regenerate, if any."""
    called: Action
    """A reply has ended by itself, with calls."""
    ended: Action
    gave_up: Action
    """A wait for documents has been stopped, or a comparison closed without a pick."""
    status_changed: Action
    dropped: Callable[[tuple[int, ...]], object]
    """Gets the indexes of the messages that no longer fit the context."""


class ReplyControl:
    """Runs one reply at a time into a branch, and delays changes to it until the reply stops."""

    def __init__(
        self, services: Services, branch: Branch, signals: ChatSignals, hooks: ReplyHooks
    ) -> None:
        self.state: State = Idle()
        self.signals = signals
        self.refusals: dict[ModelRef | None, str] = {}
        """By model: what its server said of the pictures, if it refused them for its last reply."""
        self._services, self._branch, self._hooks = services, branch, hooks

    @property
    def run(self) -> ReplyRun | None:
        """The reply that is running or stopping."""
        return self._reply.run if self._reply else None

    @property
    def documents(self) -> WaitingForDocuments | None:
        return self.state if isinstance(self.state, WaitingForDocuments) else None

    @property
    def tool(self) -> RunningTool | None:
        return self.state if isinstance(self.state, RunningTool) else None

    @property
    def comparison(self) -> Comparison | None:
        return self.state.comparison if isinstance(self.state, Comparing | Choosing) else None

    def start(
        self,
        *,
        rollback: Action | None = None,
        retry_from: Node | None = None,
        continued: Node | None = None,
    ) -> None:
        """Ask for a reply to the branch as it stands, or for more of the reply `continued`."""
        before, services, record = self.state, self._services, self._branch.record
        assert isinstance(before, Idle | WaitingForModel)
        named = format_of(continued.setup) if continued else services.format_for(record)
        try:
            services.begin_reply(record)
            request = services.request(record, self._branch.messages(), named)
            request = with_recording(request, record)
        except FiresideError as error:
            self._conclude(error, rollback, retry_from, [])
            return
        ticket = services.ask(request, self._on_answer)
        setup, toolbox = services.setup(request, named), services.toolbox(record)
        run = ReplyRun(self._branch, request, ticket, setup, toolbox, continued)
        self.state = Replying(run, rollback, retry_from, before)
        self.signals.changed.emit()

    def stop(self, then: Action | None = None) -> None:
        """Stop any reply, drop any action that is waiting, and then do `then`."""
        self._stop_job()
        if isinstance(self.state, Replying):
            self.state = Stopping(self.state)
        if not isinstance(self.state, Stopping):
            self.state = Idle()
            self._attempt(then)
            return
        self.state.reply.next_state = Idle()
        self.state.actions += [then] if then else []
        run = self.state.reply.run
        run.ticket.cancel.set()
        # With no text to keep, there is no need to wait: the request may still be in a queue.
        if not run.has_begun or (run.progress and not run.node):
            self.interrupt()

    def interrupt(self) -> None:
        """End any reply now, without waiting for the engine."""
        self._stop_job()
        if run := self.run:
            self._services.backend.abandon(run.ticket)
            run.end(None)
            self._on_done(None)

    def wait_for_model(self, action: Action) -> None:
        """Have `resume` do `action`. A reply that is running goes on meanwhile."""
        self._stop_job()
        if self._reply:
            self._reply.next_state = WaitingForModel(action)
        else:
            self.state = WaitingForModel(action)
        self._hooks.status_changed()

    def resume(self) -> None:
        """Once the load is over, do the action that waited for it, unless the load failed."""
        waiting = self._reply.next_state if self._reply else self.state
        models = self._services.models
        if isinstance(waiting, WaitingForModel) and not models.coming:
            self.stop(then=waiting.action if models.is_ready and models.has_switched else None)

    def wait_for_documents(self, waiting: WaitingForDocuments) -> None:
        assert self._reply is None
        self.state = waiting
        self._hooks.status_changed()

    def resume_after_documents(self) -> None:
        if waiting := self.documents:
            self.state = Idle()
            self._attempt(waiting.action)
            self._hooks.ended()

    def begin_tool(self, running: RunningTool) -> None:
        assert isinstance(self.state, Idle)
        self.state = running

    def end_tool(self, then: Action) -> None:
        self.state = Idle()
        self.act(then)

    def act(self, action: Action) -> None:
        """Do a step of the agent loop or a comparison. Then a queued message may have its turn."""
        self._attempt(action)
        self._hooks.ended()

    def _stop_job(self) -> None:
        if running := self.tool:
            self.state = Idle()
            self._services.backend.abandon(running.ticket)
        elif waiting := self.documents:
            self.state = Idle()
            self._services.backend.abandon(waiting.reading)
            self._hooks.gave_up()
        elif comparison := self.comparison:
            before, self.state = self.state, Idle()
            comparison.close()
            self._attempt(before.settle if isinstance(before, Comparing) else None)
            self._hooks.gave_up()

    @property
    def _reply(self) -> Replying | None:
        state = self.state.reply if isinstance(self.state, Stopping) else self.state
        return state if isinstance(state, Replying) else None

    def _attempt(self, action: Action | None) -> None:
        try:
            if action:
                action()
        except FiresideError as error:
            self._services.alerts.show(Alert(str(error)), self._branch.record.id)
        self.signals.changed.emit()
        self._hooks.status_changed()

    def _on_answer(self, answer: Answer) -> None:
        run = self.run
        assert run
        was_waiting, run.has_begun = not run.has_begun, True
        match answer:
            case Piece() | CallPiece():
                was_waiting |= run.node is None
                run.take(answer)
                self.signals.changed.emit()
            case Logprob():
                run.record(answer)
            case Progress(_, done, total):
                run.progress = answer if done < total else None
            case ContextUse(used, size, dropped):
                self._hooks.dropped(dropped)
                self.signals.use_changed.emit(used, size)
            case Notice(text):
                self._on_notice(run, text)
            case Reply():
                self._on_reply(run, answer)
            case Done(error):
                self._on_done(error)
        if was_waiting or isinstance(answer, Progress):
            self.signals.status_changed.emit()

    def _on_reply(self, run: ReplyRun, reply: Reply) -> None:
        run.end(reply)
        if reply.finish != "cancelled" and not run.were_pictures_refused:
            self.refusals.pop(self._services.models.in_use, None)
        if reply.text or not reply.tool_calls:
            self.signals.replied.emit(reply.text)

    def _on_notice(self, run: ReplyRun, text: str) -> None:
        """A bar tells of pictures that go as text, since an alert would come with each reply."""
        if text.startswith(REFUSED_IMAGES):
            self.refusals[self._services.models.in_use], run.were_pictures_refused = text, True
            self.signals.status_changed.emit()
        elif text != missing_images(run.request.messages):
            self._services.alerts.show(Alert(text, is_error=False), self._branch.record.id)

    def _on_done(self, error: FiresideError | None) -> None:
        reply = self._reply
        assert reply
        actions = self.state.actions if isinstance(self.state, Stopping) else []
        has_called = self.state is reply and reply.run.finish == "tool_calls" and not error
        self.state, node = reply.next_state, reply.run.node
        if has_called and isinstance(self.state, Idle):
            self.act(self._hooks.called)
        else:
            rollback = None if node else reply.rollback
            self._conclude(error, rollback, node or reply.retry_from, actions)

    def _conclude(
        self,
        error: FiresideError | None,
        rollback: Action | None,
        retry_from: Node | None,
        actions: list[Action],
    ) -> None:
        if rollback:
            self._attempt(rollback)
        if error:
            self._hooks.failed(error, retry_from)
        self.signals.changed.emit()
        for action in actions:
            self.stop(then=action)  # The action before it may have started another reply.
        self._hooks.ended()
