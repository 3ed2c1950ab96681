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
from fireside_gui.state.reply_control import ReplyControl, WaitingForDocuments
from fireside_gui.state.services import Services


class ReadingAll:
    """Runs "Read all of it" for one chat. After Stop, it goes on from the notes that it has."""

    def __init__(self, services: Services, record: ChatRecord, replies: ReplyControl) -> None:
        self._services, self._record, self._replies = services, record, replies
        self._notes: dict[object, dict[TurnRequest, str]] = {}
        """By model."""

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
                        is_unloaded = isinstance(error, CancelledError)
                        cause = "The model was unloaded." if is_unloaded else str(error)
                        alert = Alert(f"The reading has stopped. {cause}")
                        self._services.alerts.show(alert, self._record.id)
                    self._replies.resume_after_documents()

        models, model = self._services.models, self._services.replying_model(self._record)
        notes = self._notes.setdefault(models.remote or models.path, {})
        waiting = WaitingForDocuments(None, self._services.backend.spawn(job, listen))
        self._replies.wait_for_documents(waiting)
