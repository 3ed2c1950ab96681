"""Reading all of a chat's long documents, off the window's thread."""

from collections.abc import Callable, Sequence

from fireside.chats.records import ChatRecord
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError
from fireside.values.events import Progress
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.work import Done
from fireside_gui.state.alerts import Alert
from fireside_gui.state.backend import Listener
from fireside_gui.state.reply_control import ReplyControl
from fireside_gui.state.reply_states import WaitingForDocuments
from fireside_gui.state.services import Services

_MODEL_IS_GONE = "Its model was changed or unloaded."


class ReadingAll:
    """Runs "Read all of it" for one chat. After Stop, it goes on from the notes that it has."""

    def __init__(self, services: Services, record: ChatRecord, replies: ReplyControl) -> None:
        self._services, self._record, self._replies = services, record, replies
        self._notes: dict[object, dict[TurnRequest, str]] = {}
        """By model."""
        self._reader: object = None
        """The model that the latest reading began with."""

    def start(
        self, history: Sequence[Message], message: Message, then: Callable[[Message], object]
    ) -> None:
        """`then` gets the message with the notes."""

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.documents.read_all import read_all

            send(read_all(history, message, model, cancel, send, notes))

        def listen(answer: Progress | TurnRequest | Message | Done) -> None:
            match answer:
                case Progress():
                    waiting.progress = answer
                    self._replies.signals.status_changed.emit()
                case TurnRequest():
                    waiting.request = answer
                    self._replies.signals.changed.emit()
                case Message():
                    waiting.action = lambda: then(answer)
                case Done(error):
                    if error:  # After Stop, nothing more arrives here.
                        is_gone = isinstance(error, CancelledError) or not models.is_ready
                        self._say_stopped(_MODEL_IS_GONE if is_gone else str(error))
                    self._replies.resume_after_documents()

        models, model = self._services.models, self._services.replying_model(self._record)
        self._reader = self._model_in_use
        notes = self._notes.setdefault(self._reader, {})
        waiting = WaitingForDocuments(None, self._services.backend.spawn(job, listen))
        self._replies.wait_for_documents(waiting)

    def follow_model(self) -> None:
        """Stop if the model has changed, so that no more parts go to a server that was left."""
        waiting = self._replies.documents
        if waiting and waiting.reading and self._reader != self._model_in_use:
            self._replies.stop()
            self._say_stopped(_MODEL_IS_GONE)

    @property
    def _model_in_use(self) -> object:
        return self._services.models.remote or self._services.models.path

    def _say_stopped(self, cause: str) -> None:
        self._services.alerts.show(Alert(f"The reading has stopped. {cause}"), self._record.id)
