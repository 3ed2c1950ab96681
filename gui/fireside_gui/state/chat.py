"""The open chat, and what the user can do with it."""

import time
import uuid
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from fireside.values.errors import FiresideError, InputError, TemplateError
from fireside.values.events import ContextUse, Notice, Piece, Progress, Reply
from fireside.values.messages import Message, Role
from fireside.values.request import TurnRequest
from fireside.worker import Answer, Done, Leave, Ticket
from fireside_gui.state.alerts import Alert, Alerts, Remedy
from fireside_gui.state.backend import Backend
from fireside_gui.state.models import Models
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.state.templates import Templates


@dataclass(eq=False)
class Item:
    """A message as the transcript shows it."""

    role: Role
    text: str = ""
    reasoning: str = ""
    reasoning_seconds: float = 0.0
    outcome: Reply | None = None
    is_pinned: bool = False


class Chat(QObject):
    items_changed = Signal(int)
    """Carries the index of the first item that is new, changed or gone."""
    status_changed = Signal()
    use_changed = Signal(int, int)
    draft_changed = Signal()
    replied = Signal(str)
    handed_back = Signal(str)
    """Carries text that was not sent after all, for the composer."""

    def __init__(
        self,
        parent: QObject,
        backend: Backend,
        alerts: Alerts,
        models: Models,
        templates: Templates,
        options: ReplyOptions,
    ) -> None:
        super().__init__(parent)
        self.items: list[Item] = []
        self.id = uuid.uuid4().hex
        self.draft = ""
        self.dropped: list[Item] = []
        self.queued: list[Item] = []
        self.progress: Progress | None = None
        self._backend = backend
        self._alerts = alerts
        self._models = models
        self._templates = templates
        self._options = options
        self._turn: Ticket | None = None
        self._reply_began = 0.0
        models.changed.connect(self._send_next)

    @property
    def is_replying(self) -> bool:
        return self._turn is not None

    def send(self, text: str) -> None:
        self._alerts.clear()
        self.queued.append(Item("user", text))
        if not self._models.info and not self._models.coming:
            remedy = Remedy("Choose a model", self._models.browser_requested.emit)
            self._alerts.show(Alert("No model is loaded.", remedy))
        self._send_next()

    def withdraw(self, item: Item) -> None:
        self.queued.remove(item)
        self.handed_back.emit(item.text)
        self.status_changed.emit()

    def set_draft(self, text: str) -> None:
        self.draft = text
        self.draft_changed.emit()

    def continue_reply(self) -> None:
        if self._models.is_ready and not self._turn:
            self.items[-1].outcome = None
            self._turn = self._backend.submit(self.request(), self._on_answer)
            self.items_changed.emit(len(self.items) - 1)
            self.status_changed.emit()

    def toggle_pin(self, index: int) -> None:
        self.items[index].is_pinned ^= True
        self.items_changed.emit(index)

    def mark_dropped(self, indexes: tuple[int, ...]) -> None:
        said = self._said()
        dropped = [said[index] for index in indexes if index < len(said)]
        if dropped != self.dropped:
            self.dropped = dropped
            self.items_changed.emit(0)

    def stop(self) -> None:
        if self._turn:
            self._turn.cancel.set()

    def start_new(self) -> None:
        earlier = self.items
        self._replace([])
        if earlier:
            undo = Remedy("Undo", lambda: self._replace(earlier))
            self._alerts.show(Alert("Started a new chat.", undo, is_error=False))

    def _replace(self, items: list[Item]) -> None:
        self._backend.abandon(self._turn)
        self._backend.submit(Leave(), lambda _answer: None)
        self._turn, self.progress, self.items, self.dropped = None, None, items, []
        self.id = uuid.uuid4().hex
        self._alerts.clear()
        self._hand_back([])
        self.items_changed.emit(0)

    def _send_next(self) -> None:
        if self.queued and not self._turn:
            if self._models.is_ready:
                self._begin_turn(self.queued.pop(0))
            elif not self._models.coming:
                self._hand_back([])
        self.status_changed.emit()

    def _begin_turn(self, question: Item) -> None:
        self.items.append(question)
        self.items_changed.emit(len(self.items) - 1)
        try:
            self._turn = self._backend.submit(self.request(), self._on_answer)
        except InputError as error:
            self._end_turn(error)

    def _said(self) -> list[Item]:
        return [item for item in self.items if item.text or item.reasoning]

    def request(self, *, with_draft: bool = False) -> TurnRequest:
        said = self._said()
        if with_draft and (self.draft.strip() or not said):
            said.append(Item("user", self.draft))
        return TurnRequest(
            messages=tuple(
                Message(item.role, item.text, reasoning=item.reasoning, pinned=item.is_pinned)
                for item in said
            ),
            template=self._templates.current,
            system=self._options.system,
            stop=tuple(self._options.stop),
            sampling=self._options.sampling,
            overflow=self._options.overflow,
            chat=self.id,
        )

    def _on_answer(self, answer: Answer) -> None:
        match answer:
            case Progress():
                self.progress = answer if answer.done < answer.total else None
                self.status_changed.emit()
            case Notice(text):
                self._alerts.show(Alert(text, is_error=False))
            case ContextUse(used, size, dropped):
                self.mark_dropped(dropped)
                self.use_changed.emit(used, size)
            case Piece():
                self._add_piece(answer)
            # A turn that came to nothing is taken back, so its message can simply be sent again.
            case Reply(finish="cancelled" | "error") if self.items[-1].role == "user":
                pass
            case Reply():
                self._reply_item().outcome = answer
                self.items_changed.emit(len(self.items) - 1)
                self.replied.emit(answer.text)
            case Done(error):
                self._end_turn(error)

    def _add_piece(self, piece: Piece) -> None:
        item = self._reply_item()
        if piece.is_reasoning:
            item.reasoning += piece.text
            item.reasoning_seconds = time.monotonic() - self._reply_began
        else:
            item.text += piece.text
        self.items_changed.emit(len(self.items) - 1)

    def _reply_item(self) -> Item:
        if self.items[-1].role == "user":
            self.items.append(Item("assistant"))
            self._reply_began = time.monotonic()
            self.status_changed.emit()
        return self.items[-1]

    def _end_turn(self, error: FiresideError | None) -> None:
        self._turn, self.progress = None, None
        if self.items[-1].role == "user":
            self._hand_back([self.items.pop()])
            self.items_changed.emit(len(self.items))
        if error:
            remedy = self._edit_template() if isinstance(error, TemplateError) else None
            self._alerts.show(Alert(str(error), remedy))
        self._send_next()

    def _hand_back(self, unsent: list[Item]) -> None:
        unsent, self.queued = [*unsent, *self.queued], []
        if unsent:
            self.handed_back.emit("\n\n".join(item.text for item in unsent))
        self.status_changed.emit()

    def _edit_template(self) -> Remedy:
        return Remedy("Edit template", self._templates.editor_requested.emit)
