"""Reading the files and pictures that are being attached, in the background."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from fireside.values.cancel import Cancel
from fireside.values.errors import FiresideError, NoTextError
from fireside.values.events import Progress
from fireside.values.parts import Document, Image
from fireside.values.work import Done, Ticket
from fireside_gui.state import attachable
from fireside_gui.state.alerts import MOST_SHOWN, Alert, AlertAction, Alerts
from fireside_gui.state.attachable import Attachable, Attachment, PastedPicture, PdfPages
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.chat import Chat
from fireside_gui.state.reply_states import Action

_MOST_PAGES_UNASKED = 3


@dataclass(eq=False)
class Reading:
    """One file that is being read for a chat, or is waiting for its turn."""

    chat: Chat
    source: Attachable
    to_edit: bool = False
    encoding: str = ""
    replacing: Document | None = None
    """The attachment that it takes the place of, when a file is read again."""
    progress: Progress | None = None
    ticket: Ticket | None = None


class _Sending(NamedTuple):
    action: Action
    typed: tuple[str, str | None]


class FileReading(QObject):
    """Reads one file at a time for each chat, so that attachments keep the order they came in."""

    progressed = Signal()
    read_again = Signal(object, object)
    """Carries the old attachment, and then the new one or the error."""
    pages_asked = Signal(object, int, bool)
    """The user must choose pages. Carries the PDF, how many it has, and `to_edit`."""

    def __init__(
        self, parent: QObject, backend: Backend, alerts: Alerts, open_chat: Callable[[], Chat]
    ) -> None:
        super().__init__(parent)
        self._backend, self._alerts, self._open_chat = backend, alerts, open_chat
        self._all: list[Reading] = []
        self._sending: dict[Chat, _Sending] = {}
        self._told: dict[Chat, list[Alert]] = {}
        """The alerts about the files that a chat has read since it last had none to read."""

    def of(self, chat: Chat) -> list[Reading]:
        """Return a chat's files. The first is being read."""
        return [each for each in self._all if each.chat is chat]

    def add(self, reading: Reading) -> None:
        if isinstance(picture := reading.source, PastedPicture):
            reading.source = replace(picture, name=self._unused_name(picture.name, reading.chat))
        self._all.append(reading)
        self._go_on(reading.chat)

    def cancel(self, chat: Chat) -> None:
        self._sending.pop(chat, None)
        for reading in self.of(chat):
            self._backend.abandon(reading.ticket)
            self._all.remove(reading)
        self._go_on(chat)

    def send_when_read(self, chat: Chat, send: Action) -> None:
        """Do `send` once all is read, unless the user types on or is told something meanwhile."""
        if self.of(chat):
            self._sending[chat] = _Sending(send, _typed(chat))
            self.progressed.emit()
        else:
            send()

    def will_send(self, chat: Chat) -> bool:
        return chat in self._sending and self._sending[chat].typed == _typed(chat)

    def _unused_name(self, name: str, chat: Chat) -> str:
        """Number the pictures that would have one name, so that a notice can tell them apart."""
        edited = chat.outbox.edit.changed.images if chat.outbox.edit else ()
        waiting = (each.source for each in self.of(chat))
        sent = (each for node in chat.branch.nodes for each in node.message.images)
        taken = {each.name for each in (*sent, *chat.outbox.draft.images, *edited, *waiting)}
        numbered = (f"{name} {number}" for number in itertools.count(2))
        return next(it for it in itertools.chain([name], numbered) if it not in taken)

    def _go_on(self, chat: Chat) -> None:
        readings = self.of(chat)
        if readings and not readings[0].ticket:
            self._begin(readings[0])
        chat.outbox.files_being_read = len(readings)
        chat.signals.draft_changed.emit()
        if not readings:
            self._told.pop(chat, None)
            if (sending := self._sending.pop(chat, None)) and sending.typed == _typed(chat):
                sending.action()

    def _begin(self, reading: Reading) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            for each in attachable.read(reading.source, cancel, send, reading.encoding):
                send(each)

        if attachable.is_picture(reading.source):
            self._backend.worker.expect_picture()
        reading.ticket = self._backend.spawn(job, lambda answer: self._on_answer(reading, answer))

    def _on_answer(self, reading: Reading, answer: Progress | Document | Image | Done) -> None:
        chat, old = reading.chat, reading.replacing
        match answer:
            case Progress():
                reading.progress = answer
                self.progressed.emit()
            case Document() if old:
                chat.drafting.replace_attachment(old, answer)
                self.read_again.emit(old, answer)
            case Document() | Image():
                chat.drafting.attach(answer, to_edit=reading.to_edit)
                if answer.note:
                    remedy = self._as_pictures(reading, answer)
                    self._tell(chat, Alert(answer.note, remedy, is_error=False))
            case Done(error):
                self._all.remove(reading)
                if error and old:
                    self._sending.pop(chat, None)
                    self.read_again.emit(old, error)
                elif error:
                    self._tell(chat, Alert(str(error), self._as_pictures(reading, error)))
                self._go_on(chat)

    def _tell(self, chat: Chat, alert: Alert) -> None:
        """Past the few alerts that show, add to the last one, so that no file goes unnamed."""
        self._sending.pop(chat, None)
        told = [each for each in self._told.get(chat, ()) if each in self._alerts]
        if len(told) == MOST_SHOWN:
            self._alerts.dismiss(last := told.pop())
            alert = Alert(f"{last.text}\n{alert.text}", is_error=last.is_error or alert.is_error)
        self._told[chat] = [*told, alert]
        self._alerts.show(alert, chat.record.id)

    def _as_pictures(
        self, reading: Reading, outcome: Attachment | FiresideError
    ) -> AlertAction | None:
        """Return the offer to send the pages of a PDF whose text could not all be read."""
        path, to_edit = reading.source, reading.to_edit
        if not isinstance(path, Path):
            return None
        if isinstance(outcome, NoTextError):
            total = outcome.pages
        elif isinstance(outcome, Document) and path.suffix.lower() == ".pdf":
            total = len(outcome.pages)
        else:
            return None
        if isinstance(outcome, Document) or total > _MOST_PAGES_UNASKED:
            return AlertAction(
                "Attach pages as pictures…", lambda: self.pages_asked.emit(path, total, to_edit)
            )
        pages = PdfPages(path, range(1, total + 1))
        return AlertAction(
            "Attach as pictures", lambda: self.add(Reading(self._open_chat(), pages, to_edit))
        )


def _typed(chat: Chat) -> tuple[str, str | None]:
    return chat.outbox.draft.content, chat.outbox.edit.text if chat.outbox.edit else None
