"""Reading the files that are being attached, in the background."""

from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fireside.values.cancel import Cancel
from fireside.values.events import Progress
from fireside.values.parts import Document
from fireside.values.work import Done, Ticket
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.chat import Chat


@dataclass(eq=False)
class Reading:
    """One file that is being read for a chat, or is waiting for its turn."""

    chat: Chat
    path: Path
    to_edit: bool = False
    encoding: str = ""
    replacing: Document | None = None
    """The attachment that it takes the place of, when a file is read again."""
    progress: Progress | None = None
    ticket: Ticket | None = None


class FileReading(QObject):
    """Reads one file at a time for each chat, so that attachments keep the order they came in."""

    progressed = Signal()
    read_again = Signal(object, object)
    """Carries the old attachment, and then the new one or the error."""

    def __init__(self, parent: QObject, backend: Backend, alerts: Alerts) -> None:
        super().__init__(parent)
        self._backend, self._alerts = backend, alerts
        self._all: list[Reading] = []

    def of(self, chat: Chat) -> list[Reading]:
        """Return a chat's files. The first is being read."""
        return [each for each in self._all if each.chat is chat]

    def add(self, reading: Reading) -> None:
        self._all.append(reading)
        self._go_on(reading.chat)

    def cancel(self, chat: Chat) -> None:
        for reading in self.of(chat):
            self._backend.abandon(reading.ticket)
            self._all.remove(reading)
        self._go_on(chat)

    def _go_on(self, chat: Chat) -> None:
        readings = self.of(chat)
        if readings and not readings[0].ticket:
            self._begin(readings[0])
        chat.outbox.files_being_read = len(readings)
        chat.signals.draft_changed.emit()

    def _begin(self, reading: Reading) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.readers.read import read_file

            send(read_file(reading.path, cancel, send, encoding=reading.encoding))

        reading.ticket = self._backend.spawn(job, lambda answer: self._on_answer(reading, answer))

    def _on_answer(self, reading: Reading, answer: Progress | Document | Done) -> None:
        chat, old = reading.chat, reading.replacing
        match answer:
            case Progress():
                reading.progress = answer
                self.progressed.emit()
            case Document() if old:
                chat.drafting.replace_attachment(old, answer)
                self.read_again.emit(old, answer)
            case Document():
                chat.drafting.attach(answer, to_edit=reading.to_edit)
                if answer.note:
                    self._alerts.show(Alert(answer.note, is_error=False), chat.record.id)
            case Done(error):
                self._all.remove(reading)
                self._go_on(chat)
                if error and old:
                    self.read_again.emit(old, error)
                elif error:
                    self._alerts.show(Alert(str(error)), chat.record.id)
