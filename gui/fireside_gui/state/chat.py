"""One open chat, and what the user can do with it."""

import dataclasses
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from fireside.chats.records import Attachment, ChatRecord, Draft, Node, title_for
from fireside.formats.saved import format_of
from fireside.remote.body import NO_CONTINUING
from fireside.values.errors import FiresideError, RemoteError, TemplateError
from fireside.values.events import ContextUse, Notice, Piece, Progress, Reply
from fireside.values.request import TurnRequest
from fireside.values.work import Answer, Done
from fireside_gui.state.alerts import Alert, AlertAction
from fireside_gui.state.branch import Branch
from fireside_gui.state.outbox import Edit, Outbox
from fireside_gui.state.reply_run import ReplyRun
from fireside_gui.state.services import ChatSignals, Services

Action = Callable[[], object]


def _nothing() -> None:
    pass


class Chat(QObject):
    busy_changed = Signal()
    remote_failed = Signal(object, str, object)
    """Carries the chat, the cause, and the message to regenerate, if any."""
    message_deleted = Signal(str, object)

    def __init__(
        self, parent: QObject, services: Services, record: ChatRecord, signals: ChatSignals
    ) -> None:
        branch = Branch(services.repository, record)  # First, since a damaged chat raises.
        super().__init__(parent)
        self.record, self.branch, self.signals = record, branch, signals
        self.outbox = Outbox(services.repository, record)
        self.run: ReplyRun | None = None
        self.dropped: tuple[int, ...] = ()
        """The ids of the messages that the model no longer sees."""
        self._services = services
        self._if_nothing_comes: Action = _nothing
        self._to_retry: Node | None = None
        """What to regenerate if nothing comes. With none, the draft is sent again."""
        self._after_stop: list[Action] = []
        self._once_loaded: Action | None = None
        services.models.changed.connect(self._send_next)

    @property
    def is_working(self) -> bool:
        return bool(self.run or self.outbox.queued or self._once_loaded)

    @property
    def is_unfinished(self) -> bool:
        """Whether it must stay in memory while another chat is open."""
        return self.is_working or bool(self.outbox.edit or self.outbox.files_being_read)

    def type(self, text: str) -> None:
        if text != self.outbox.draft.text:
            self._write(dataclasses.replace(self.outbox.draft, text=text))

    def attach(self, attachment: Attachment) -> None:
        self._write(self.outbox.draft.before(Draft("", (attachment,))))

    def detach(self, attachment: Attachment) -> None:
        others = tuple(each for each in self.outbox.draft.attachments if each is not attachment)
        self._write(Draft(self.outbox.draft.text, others))

    def send(self) -> None:
        self._services.alerts.clear()
        if self.outbox.draft and self._has_model():
            self.outbox.enqueue()
            self.signals.draft_changed.emit()
            self._send_next()

    def withdraw(self, queued: Draft) -> None:
        self.outbox.queued.remove(queued)
        self.outbox.hand_back(queued)
        self._write(self.outbox.draft)
        self._tell_status()

    def stop(self, then: Action = _nothing) -> None:
        """Stop any reply, and do `then` once it has ended."""
        self._once_loaded = None
        if self.run is None:
            self._attempt(then)
            return
        self._after_stop.append(then)
        self.run.ticket.cancel.set()
        # With no text to keep, there is no need to wait: it may be behind another chat's reply.
        if not self.run.has_begun or (self.run.progress and not self.run.node):
            self.interrupt()

    def interrupt(self) -> None:
        """End any reply now, without waiting for the engine."""
        if self.run:
            self._services.backend.abandon(self.run.ticket)
            self.run.end(None)
            self._end_turn(None)

    def close(self) -> None:
        self.outbox.hand_back_queue()
        self.interrupt()

    def regenerate(self, node: Node) -> None:
        """Write another version of a reply, or a reply to the user's message."""

        def begin() -> None:
            if not self.branch.find(node.id):  # Stopping has just taken it back.
                return
            followers = self.branch.nodes[self.branch.place(node.id) + (node.role == "user") :]
            restore = self.branch.rewind_to_before(followers[0]) if followers else _nothing
            self._begin(restore, to_retry=node)

        self._with_model(begin)

    def continue_reply(self) -> None:
        def begin() -> None:
            last = self.branch.nodes[-1]
            self._begin(_nothing, continued=last if last.role == "assistant" else None)

        models = self._services.models
        if models.remote:
            self._services.alerts.show(Alert(NO_CONTINUING, is_error=False))
            return
        if models.suspect and not models.has_any:
            models.open(models.suspect)
        self._with_model(begin)

    def begin_edit(self, node: Node, text: str | None = None) -> None:
        if earlier := self.outbox.edit:
            if earlier.node.id == node.id:
                return
            self.outbox.hand_back(earlier.unsaved)
        self.set_edit(Edit(node, node.text if text is None else text))

    def set_edit(self, edit: Edit | None) -> None:
        self.outbox.edit = edit
        self._write(self.outbox.draft)

    def save_edit(self) -> None:
        """Start a new branch with the changed copy of a message."""

        def branch_off() -> None:
            if edit := self.outbox.edit:
                self.branch.reach(edit.node.id)
                if not self.branch.find(edit.node.id):  # It has been deleted meanwhile.
                    self.outbox.hand_back(edit.unsaved)
                    self.set_edit(None)
                    return
                self.branch.rewind_to_before(edit.node)
                self.outbox.edit = None
                self.branch.add(edit.node.edited(edit.text), self.outbox.saving())
                self.signals.draft_changed.emit()
                if edit.node.role == "user" and self._services.models.is_ready:
                    self._begin(_nothing, to_retry=self.branch.nodes[-1])

        if self.outbox.edit and self.outbox.edit.unsaved:
            self.stop(then=branch_off)
        else:
            self.set_edit(None)

    def delete(self, node: Node) -> None:
        def remove() -> None:
            if not self.branch.find(node.id):  # Stopping has just taken it back.
                return
            self.message_deleted.emit(self.record.id, self.branch.remove(node))

        self.stop(then=remove)

    def step(self, node: Node, distance: int) -> None:
        """Show the version before or after this one."""
        versions = self.branch.siblings(node)
        if 0 <= (wanted := versions.index(node.id) + distance) < len(versions):
            self.stop(then=lambda: self.branch.show(versions[wanted]))

    def toggle_pin(self, node: Node) -> None:
        node.pinned = not node.pinned
        self.branch.update(node)
        self.signals.changed.emit()

    def set_system(self, text: str) -> None:
        if text != self.record.system:
            self.record.system = text
            self._services.repository.save(lambda writer: writer.set_system(self.record.id, text))

    def next_request(self) -> TurnRequest:
        """Return what would be asked if the draft were sent now."""
        draft, named = self.outbox.draft, self._services.formats.chosen
        if draft or named or not (said := self._said()):
            return self.request_with(draft)
        return self._services.request(self.record, said, None)

    def request_with(self, draft: Draft) -> TurnRequest:
        asking = Node(role="user", text=draft.text, attachments=draft.attachments)
        return self._services.request(
            self.record, [*self._said(), asking], self._services.formats.chosen
        )

    def mark_dropped(self, indexes: tuple[int, ...]) -> None:
        said = self._said() if indexes else []
        dropped = tuple(said[index].id for index in indexes if index < len(said))
        if dropped != self.dropped:
            self.dropped = dropped
            self.signals.changed.emit()

    def _said(self) -> list[Node]:
        return [
            each for each in self.branch.whole() if each.text or each.reasoning or each.attachments
        ]

    def _write(self, draft: Draft) -> None:
        self.outbox.draft = draft
        self.outbox.save(relists=not self.branch.nodes)
        self.signals.draft_changed.emit()

    def _has_model(self) -> bool:
        models = self._services.models
        if not models.has_any:
            self._services.alerts.show(Alert("No model is loaded.", models.remedy_for_none()))
        return models.has_any

    def _with_model(self, action: Action) -> None:
        self._services.alerts.clear()
        if self._services.models.is_ready:
            self.stop(then=action)
        elif self._has_model():
            self._once_loaded = action
            self._tell_status()

    def _attempt(self, action: Action) -> None:
        try:
            action()
        except FiresideError as error:
            self._services.alerts.show(Alert(str(error)))
        self.signals.changed.emit()
        self._tell_status()

    def _send_next(self) -> None:
        models = self._services.models
        if self._once_loaded and not models.coming:
            self.stop(then=self._once_loaded if models.is_ready else _nothing)
        if self.outbox.queued and not self.run:
            if models.is_ready:
                self._ask(self.outbox.queued.pop(0))
            elif not models.coming:
                self.outbox.hand_back_queue()
                self._write(self.outbox.draft)
        self._tell_status()

    def _ask(self, draft: Draft) -> None:
        def take_back() -> None:  # So that it can simply be sent again.
            self.outbox.hand_back_queue(draft)
            if is_first:
                self._set_title("")
            self.branch.remove(node, self.outbox.saving())
            self.signals.draft_changed.emit()

        node = Node(role="user", text=draft.text, attachments=draft.attachments)
        if is_first := not self.branch.nodes and not self.record.title:
            self._set_title(title_for(draft))
        self.branch.add(node, self.outbox.saving())
        self._begin(take_back)

    def _set_title(self, title: str) -> None:
        self.record.title = title
        self._services.repository.save(lambda writer: writer.rename(self.record.id, title))

    def _begin(
        self, if_nothing_comes: Action, continued: Node | None = None, to_retry: Node | None = None
    ) -> None:
        self._if_nothing_comes, self._to_retry = if_nothing_comes, to_retry
        named = format_of(continued.setup) if continued else self._services.formats.chosen
        try:
            request = self._services.request(self.record, self._said(), named)
        except FiresideError as error:
            self._end_turn(error)
            return
        ticket = self._services.ask(request, self._on_answer)
        self.run = ReplyRun(self.branch, ticket, self._services.setup(request, named), continued)
        self.signals.changed.emit()

    def _on_answer(self, answer: Answer) -> None:
        run = self.run
        assert run
        was_waiting, run.has_begun = not run.has_begun, True
        match answer:
            case Piece():
                was_waiting |= run.node is None
                run.take(answer)
                self.signals.changed.emit()
            case Progress(_, done, total):
                run.progress = answer if done < total else None
            case ContextUse(used, size, dropped):
                self.mark_dropped(dropped)
                self.signals.use_changed.emit(used, size)
            case Notice(text):
                self._services.alerts.show(Alert(text, is_error=False))
            case Reply():
                run.end(answer)
                self.signals.replied.emit(answer.text)
            case Done(error):
                self._end_turn(error)
        if was_waiting or isinstance(answer, Progress):
            self.signals.status_changed.emit()

    def _end_turn(self, error: FiresideError | None) -> None:
        run, self.run = self.run, None
        actions, self._after_stop = self._after_stop, []
        if not (run and run.node):
            self._attempt(self._if_nothing_comes)
        if isinstance(error, RemoteError):
            self.outbox.hand_back_queue()  # They would fail too.
            self._write(self.outbox.draft)
            self.remote_failed.emit(self, str(error), (run and run.node) or self._to_retry)
        elif error:
            is_template = isinstance(error, TemplateError)
            remedy = AlertAction("Edit template", self._services.templates.editor_requested.emit)
            self._services.alerts.show(Alert(str(error), remedy if is_template else None))
        self.signals.changed.emit()
        for action in actions:
            if action is not _nothing:
                self.stop(then=action)  # The one before may have begun another reply.
        self._send_next()

    def _tell_status(self) -> None:
        self.signals.status_changed.emit()
        self.busy_changed.emit()
