"""Getting a chat's messages to the model: after a load, the reply before, and any search."""

from collections.abc import Callable
from typing import NamedTuple

from fireside.chats.records import Node, title_for
from fireside.values.errors import (
    FiresideError,
    ModelChangedError,
    RemoteError,
    TemplateError,
    TooLongError,
)
from fireside.values.messages import Message
from fireside_gui.state.alerts import Alert, AlertAction
from fireside_gui.state.branch import Branch
from fireside_gui.state.chat_retrieval import ChatRetrieval
from fireside_gui.state.compare_control import CompareControl
from fireside_gui.state.outbox import Outbox
from fireside_gui.state.reply_control import ReplyControl, ReplyHooks
from fireside_gui.state.reply_states import Action, WaitingForDocuments
from fireside_gui.state.services import ChatSignals, Services
from fireside_gui.state.tool_loop import ToolLoop
from fireside_gui.state.variants import Variants

_RESULTS_TOO_LONG = (
    "The calls and results of this answer do not fit the context. "
    "Enlarge it, or edit a result to shorten it, and then choose Continue."
)


class SenderHooks(NamedTuple):
    """How a `Sender` calls back into its chat."""

    status_changed: Action
    dropped: Callable[[tuple[int, ...]], object]
    remote_failed: Callable[[str, Node | None], object]
    """Gets the cause, and the message to regenerate, if any."""


class Sender:
    """Moves messages from the outbox to the branch, and back if no reply comes of them."""

    def __init__(
        self,
        services: Services,
        branch: Branch,
        outbox: Outbox,
        signals: ChatSignals,
        hooks: SenderHooks,
    ) -> None:
        self._services, self._branch, self._outbox, self._hooks = services, branch, outbox, hooks
        self.retrieval = ChatRetrieval(services, branch.record)
        on_reply = ReplyHooks(
            failed=self._on_failure,
            called=lambda: self.calls.follow_reply(),
            ended=self.send_next,
            gave_up=self._return_queue_to_draft,
            status_changed=hooks.status_changed,
            dropped=hooks.dropped,
        )
        self.replies = ReplyControl(services, branch, signals, on_reply)
        self.calls: ToolLoop = ToolLoop(services, branch, self.replies)
        self.comparing = CompareControl(services, branch, self.replies, self.calls.follow_reply)

    def start(
        self, variants: Variants, rollback: Action | None = None, retry_from: Node | None = None
    ) -> None:
        """Ask for a reply to the branch or, with `variants`, for a version from each."""
        if variants:
            self.comparing.write(variants, rollback)
        else:
            self.replies.start(rollback=rollback, retry_from=retry_from)

    def has_model(self) -> bool:
        """Return whether one is loaded or loading, and say so if not."""
        models = self._services.models
        if models.info and models.has_changed_file and not models.coming:
            models.reload()
        if not models.has_any:
            self._services.alerts.show(Alert("No model is loaded.", models.remedy_for_none()))
        return models.has_any

    def can_send(self, message: Message) -> bool:
        """A new picture is kept back from a model that cannot see. The composer says so."""
        return not (message.images and self._services.models.can_see is False)

    def with_model(self, action: Action) -> None:
        """Stop any reply, and do `action` once a model is ready."""
        self._services.alerts.clear()
        if self._services.models.is_ready:
            self.replies.stop(then=action)
        elif self.has_model():
            self.replies.wait_for_model(action)

    def send_next(self) -> None:
        """Send the first queued message, unless it must wait for the end of an answer."""
        models, replies = self._services.models, self.replies
        replies.resume()
        is_answering = replies.run or replies.documents or replies.tool or self.calls.asked
        if self._outbox.queued and not (is_answering or replies.comparison):
            if models.is_ready and self.can_send(self._outbox.queued[0]):
                self._ask_first_queued()
            elif not models.coming:
                self._return_queue_to_draft()
        self._hooks.status_changed()

    def prepared(
        self, history: list[Message], message: Message, then: Action | None
    ) -> Message | None:
        """Return a message with its passages. Or else search for them, and do `then` after it."""
        if not (found := self.retrieval.prepared(history, message, self._on_searched)):
            action = then and (lambda: self.with_model(then))
            self.replies.wait_for_documents(WaitingForDocuments(action))
        return found

    def ask_anew(self, node: Node, message: Message, variants: Variants = ()) -> None:
        """Start a branch with another version of a message, and get a reply if it needs one."""
        self._branch.rewind_to_before(node)
        self._branch.add(node.edited(message), self._outbox.saving())
        self.replies.signals.draft_changed.emit()
        if node.role == "user" and self._services.models.is_ready:
            self.start(variants, retry_from=self._branch.nodes[-1])

    def _on_searched(self) -> None:
        if self.replies.documents and not self.replies.documents.reading:
            self.replies.resume_after_documents()

    def _ask_first_queued(self) -> None:
        """It stays in the queue, and so in the saved draft, until its passages are found."""
        try:
            found = self.prepared(self._branch.messages(), self._outbox.queued[0], None)
        except FiresideError as error:
            self._return_queue_to_draft()
            self._on_failure(error, None)
        else:
            if found:
                self._ask(self._outbox.queued.pop(0), found)

    def _return_queue_to_draft(self) -> None:
        self._outbox.return_queue_to_draft()
        self._outbox.save(relists=not self._branch.nodes)
        self.replies.signals.draft_changed.emit()

    def _ask(self, draft: Message, found: Message) -> None:
        def take_back() -> None:  # So that it can simply be sent again.
            self._outbox.return_queue_to_draft(draft)
            if is_first:
                self._set_title("")
            self._branch.remove(node, self._outbox.saving())
            self.replies.signals.draft_changed.emit()

        node = Node(found)
        if is_first := not self._branch.nodes and not self._branch.record.title:
            self._set_title(title_for(draft))
        self._branch.add(node, self._outbox.saving())
        self.start(self._outbox.variants_of(draft), take_back)

    def _set_title(self, title: str) -> None:
        self._branch.record.title = title
        self._services.repository.save(
            lambda writer: writer.rename(self._branch.record.id, title, is_provisional=True)
        )

    def _on_failure(self, error: FiresideError, retry_from: Node | None) -> None:
        self._services.models.has_changed_file |= isinstance(error, ModelChangedError)
        if isinstance(error, RemoteError):
            # The queued messages would fail on the same server.
            self._return_queue_to_draft()
            self._hooks.remote_failed(str(error), retry_from)
        elif isinstance(error, TooLongError) and retry_from and retry_from.role == "tool":
            enlarge = AlertAction("Enlarge context", self._services.models.engine_requested.emit)
            self._services.alerts.show(Alert(_RESULTS_TOO_LONG, enlarge), self._branch.record.id)
        else:
            is_template = isinstance(error, TemplateError)
            remedy = AlertAction("Edit template", self._services.templates.editor_requested.emit)
            alert = Alert(str(error), remedy if is_template else None)
            self._services.alerts.show(alert, self._branch.record.id)
