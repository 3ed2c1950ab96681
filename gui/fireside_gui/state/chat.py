"""One open chat, and what the user can do with it."""

import functools

from PySide6.QtCore import QObject, Signal

from fireside.chats.records import ChatRecord, Node
from fireside.remote.body import why_not_continued
from fireside.values.messages import Message
from fireside.values.parts import Document
from fireside_gui.state.alerts import Alert
from fireside_gui.state.branch import Branch
from fireside_gui.state.comparison import Comparison
from fireside_gui.state.confidence import Confidence
from fireside_gui.state.drafting import Drafting
from fireside_gui.state.outbox import Outbox
from fireside_gui.state.read_all import ReadingAll
from fireside_gui.state.reply_run import ReplyRun
from fireside_gui.state.reply_states import Action, Choosing, Idle, WaitingForDocuments
from fireside_gui.state.sender import Sender, SenderHooks
from fireside_gui.state.services import ChatSignals, Services
from fireside_gui.state.upcoming_request import UpcomingRequest
from fireside_gui.state.variants import Variants


class Chat(QObject):
    """Turns the user's gestures into changes to a `Branch`, an `Outbox` and a `Sender`."""

    busy_changed = Signal()
    remote_failed = Signal(object, str, object)
    """Carries the chat, the cause, and the message to regenerate, if any."""
    message_deleted = Signal(str, object)

    def __init__(
        self, parent: QObject, services: Services, record: ChatRecord, signals: ChatSignals
    ) -> None:
        branch = Branch(services.repository, record)  # First, since a damaged chat raises.
        super().__init__(parent)
        self.record, self.branch = record, branch
        self.outbox = Outbox(services.repository, record)
        self.dropped: tuple[int, ...] = ()
        """The ids of the messages that the model no longer sees."""
        self._services = services
        hooks = SenderHooks(
            self._emit_status, self.mark_dropped, lambda *why: self.remote_failed.emit(self, *why)
        )
        self._sender = Sender(services, branch, self.outbox, signals, hooks)
        self._replies, self.retrieval = self._sender.replies, self._sender.retrieval
        self.calls, self.can_send = self._sender.calls, self._sender.can_send
        self.comparing = self._sender.comparing
        self.drafting = Drafting(
            self.outbox, branch, self._replies, services.alerts, services.forget_picture
        )
        self.upcoming = UpcomingRequest(services, branch, self.outbox, self._sender)
        self._reading_all = ReadingAll(services, record, self._replies)
        self.confidence = Confidence(services, branch, self._sender, self.busy_changed.emit)
        services.models.changed.connect(self._on_model)

    @property
    def signals(self) -> ChatSignals:
        """Where changes are announced. No view listens to those of a chat in the background."""
        return self._replies.signals

    @signals.setter
    def signals(self, signals: ChatSignals) -> None:
        self._replies.signals = signals

    @property
    def run(self) -> ReplyRun | None:
        """The reply that is being written, if any."""
        return self._replies.run

    @property
    def documents(self) -> WaitingForDocuments | None:
        """The search or the reading that a reply waits for, if any."""
        return self._replies.documents

    @property
    def comparison(self) -> Comparison | None:
        return self._replies.comparison

    @property
    def is_working(self) -> bool:
        """Whether a reply or a tool is running, or a reply waits in the queue or for a model."""
        return bool(self.outbox.queued) or not isinstance(self._replies.state, Idle | Choosing)

    @property
    def is_answering(self) -> bool:
        """Whether an answer is under way, be it waiting for the user's decision on a call."""
        calls = self.calls.running or self.calls.asked
        return bool(self.run or self.documents or calls or self.comparison)

    @property
    def is_unfinished(self) -> bool:
        """Whether it must stay in memory while another chat is open."""
        under_way = self.outbox.edit or self.outbox.files_being_read or self.confidence.scoring
        return self.is_working or bool(under_way or self.comparison)

    @property
    def misses_pictures(self) -> bool:
        """Whether the model in use is known to get only the names of this chat's pictures."""
        return self._services.models.can_see is False or bool(self.refusal_of_pictures)

    @property
    def refusal_of_pictures(self) -> str:
        """What the server in use has said, if it would not take them."""
        return self._replies.refusals.get(self._services.models.in_use, "")

    @property
    def _is_reply_coming(self) -> bool:
        """Whether the user's last message waits for its first token. Stop would take it back."""
        if self.run:
            return self.run.node is None and not self.run.ticket.cancel.is_set()
        return bool(self.outbox.queued)

    def send(self, variants: Variants = ()) -> None:
        """Queue the draft. It is sent at once, unless a reply is running or a model is loading.

        If the user is being asked about a call, all that wait are declined.
        """
        if not self.can_send(self.outbox.draft):
            return
        self._services.alerts.clear()
        if not self.outbox.draft.is_blank and self._sender.has_model():
            if self.calls.asked:
                self._replies.stop(then=self.calls.decline_all)
            self.outbox.enqueue(variants)
            self.signals.draft_changed.emit()
            self._sender.send_next()

    def withdraw(self, queued: Message) -> None:
        self.drafting.take_back(queued)
        self._emit_status()

    def stop(self, then: Action | None = None) -> None:
        """Stop any reply, and do `then` once it has ended."""
        self._replies.stop(then)
        if self.outbox.queued:  # It may have waited for a tool, or for a decision.
            self._sender.send_next()

    def stop_answer(self) -> None:
        """Do what the Stop button does: stop, and decline the calls that are left."""
        if self.comparison:
            self.comparing.stop()
        else:
            self.stop(None if self.documents else self.calls.decline_all)

    def close(self) -> None:
        """End any reply at once. Queued messages become part of the draft."""
        self.outbox.return_queue_to_draft()
        self.confidence.stop()
        self._replies.interrupt()
        self.retrieval.close()

    def regenerate(self, node: Node, variants: Variants = ()) -> None:
        """Write another version of a whole answer, or an answer to the user's message."""
        self.retry(self.branch.whole_answer_of(node)[0], variants)

    def retry(self, node: Node, variants: Variants = ()) -> None:
        """Write another version of one reply, or the reply to any other message.

        The steps before it stay, so no tool is run twice.
        """

        def begin() -> None:
            if not self.branch.find(node.id):  # The stopped reply's rollback removed it.
                return
            self.branch.reach(node.id)
            question = self.branch.question_of(node)
            if question and question.id in (node.id, node.parent):
                found = self._sender.prepared(
                    self.branch.messages(question), question.message, begin
                )
                if found != question.message:  # Other documents apply now, or another context.
                    if found:
                        self._sender.ask_anew(question, found, variants)
                    return
            replaced = self.branch.nodes[self.branch.place(node.id) + (node.role != "assistant") :]
            restore = self.branch.rewind_to_before(replaced[0]) if replaced else None
            self._sender.start(variants, restore, node)

        if not (self._is_reply_coming and self.branch.nodes[-1:] == [node]):
            self._sender.with_model(begin)

    def can_read_all(self, node: Node) -> bool:
        """Whether the model got only passages of an attachment for this question or reply."""
        sources = self.branch.sources_of(node)
        return bool(sources and sources.attachments and not sources.are_notes)

    def read_all(self, node: Node) -> None:
        """Ask again in a new version of the message, from notes on all of the attachments."""

        def begin() -> None:
            if question and self.branch.find(question.id):
                ask = functools.partial(self._sender.ask_anew, question)
                self._reading_all.start(self.branch.messages(question), question.message, ask)

        question = self.branch.question_of(self.branch.whole_answer_of(node)[0])
        self._sender.with_model(begin)

    def will_be_searched(self, document: Document) -> bool:
        """Whether an attachment of the draft is too long for the model to see whole."""
        return self.retrieval.will_be_searched(document)

    def why_not_continued(self, node: Node) -> str:
        """Return why the model in use cannot go on after a message, if it cannot."""
        if self.calls.waiting:
            return "A call is waiting. Allow or decline it first."
        if node.role == "tool" or not (remote := self._services.models.remote):
            return ""
        dialect = remote.service.dialect
        return why_not_continued(dialect, node.message, has_format="format" in node.setup)

    def continue_reply(self) -> None:
        """Go on with the last reply, or have the model read the results that follow it."""

        def begin() -> None:
            for last in () if self.calls.waiting else self.branch.nodes[-1:]:
                if last.role == "tool":
                    self.calls.lift_limit()
                    self._replies.start(retry_from=last)
                else:
                    self._replies.start(continued=last if last.role == "assistant" else None)

        models = self._services.models
        if self._is_reply_coming or self.calls.running:
            return
        if why := "".join(map(self.why_not_continued, self.branch.nodes[-1:])):
            self._services.alerts.show(Alert(why, is_error=False))
            return
        if models.suspect and not models.has_any:
            models.open(models.suspect)
        self._sender.with_model(begin)

    def save_edit(self) -> None:
        """Start a new branch with the changed copy of a message."""

        def branch_off() -> None:
            # During a search, the user may have gone on to edit another message.
            if (edit := self.outbox.edit) and saved and edit.node is saved.node:
                self.branch.reach(edit.node.id)
                if not self.branch.find(edit.node.id):  # It has been deleted meanwhile.
                    self.drafting.return_edit_to_draft(edit)
                    return
                changed: Message | None = edit.changed
                if edit.node.role == "user" and self._services.models.is_ready:
                    history = self.branch.messages(edit.node)
                    changed = self._sender.prepared(history, edit.changed, branch_off)
                if changed:
                    self.outbox.edit = None
                    self._sender.ask_anew(edit.node, changed)

        if not ((saved := self.outbox.edit) and saved.is_worth_saving):
            self.drafting.set_edit(None)
        elif self.can_send(saved.unsaved):
            self.stop(then=branch_off)

    def delete(self, node: Node) -> None:
        def remove() -> None:
            if not self.branch.find(node.id):  # The stopped reply's rollback removed it.
                return
            for each in self.branch.deleted_with(node):
                self.message_deleted.emit(self.record.id, self.branch.remove(each))

        self.stop(then=remove)

    def step(self, node: Node, distance: int) -> None:
        """Show the version before or after this one."""
        versions = self.branch.siblings(node)
        if 0 <= (wanted := versions.index(node.id) + distance) < len(versions):
            self.stop(then=lambda: self.branch.show(versions[wanted]))

    def toggle_pin(self, node: Node) -> None:
        """One pinned message pins its whole answer."""
        pinned = [each for each in self.branch.whole_answer_of(node) if each.pinned]
        for each in pinned or [node]:
            self.branch.set_pinned(each, not pinned)
        self.signals.changed.emit()

    def mark_dropped(self, indexes: tuple[int, ...]) -> None:
        """Note which of a request's messages did not fit the context."""
        nodes = self.branch.prompted() if indexes else []
        dropped = tuple(nodes[index].id for index in indexes if index < len(nodes))
        if dropped != self.dropped:
            self.dropped = dropped
            self.signals.changed.emit()

    def _on_model(self) -> None:
        self._reading_all.follow_model()
        self._sender.send_next()  # As a method of this object, it is disconnected with it.

    def _emit_status(self) -> None:
        # The editor stands in its message's place, so it cannot outlast that on the branch.
        if (edit := self.outbox.edit) and not self.branch.may_hold(edit.node.id):
            self.drafting.return_edit_to_draft(edit)
        self.confidence.follow()
        self.signals.status_changed.emit()
        self.busy_changed.emit()
