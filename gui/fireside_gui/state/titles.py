"""Having the model write the titles of new chats, while it has nothing else to do."""

import time
from collections.abc import Callable
from contextlib import suppress

from PySide6.QtCore import QObject, QTimer, Signal

from fireside.chats.records import Listing
from fireside.chats.titles import title_in, title_request, title_subject
from fireside.values.errors import CancelledError, StorageError
from fireside.values.events import Reply
from fireside.values.messages import Message
from fireside.values.work import Answer, Done, Ticket
from fireside_gui.state.services import Services
from fireside_gui.state.settings import Settings

QUIET_MS = 1500
_SETTING = "model_titles"
_RECENT_SECONDS = 24 * 3600  # An older chat is known by the title that it has.


class Titles(QObject):
    """Replaces provisional titles one at a time, each after a moment of quiet."""

    written = Signal()

    def __init__(
        self, parent: QObject, services: Services, settings: Settings, is_busy: Callable[[], object]
    ) -> None:
        super().__init__(parent)
        self._services, self._settings, self._is_busy = services, settings, is_busy
        self._ticket: Ticket | None = None
        self._failed: set[str] = set()
        """The chats that are not tried again with this model."""
        self._quiet = QTimer(self, singleShot=True, interval=QUIET_MS)
        self._quiet.timeout.connect(self._write_next)
        services.models.changed.connect(self._on_model)
        settings.changed.connect(self._on_setting)

    def wait_for_quiet(self) -> None:
        self._quiet.start()

    def _on_model(self) -> None:
        self._failed.clear()
        self.wait_for_quiet()

    def _on_setting(self, key: str) -> None:
        if key == _SETTING:
            self._services.backend.abandon(self._ticket)
            self._ticket = None
            self.wait_for_quiet()

    def _write_next(self) -> None:
        models, reader = self._services.models, self._services.repository.reader
        is_free = models.is_ready and not (models.remote or self._ticket or self._is_busy())
        if not (is_free and self._settings.get(_SETTING, True)):
            return
        with suppress(StorageError):  # Listing the chats reports it.
            for chat in reader.awaiting_title(since=time.time() - _RECENT_SECONDS):
                if chat.id not in self._failed and (first := self._subject(chat.id)):
                    self._ask(chat, first)
                    return

    def _subject(self, chat: str) -> Message | None:
        """Return nothing if the chat is damaged."""
        with suppress(StorageError):
            return title_subject(self._services.repository.reader, chat)
        return None

    def _ask(self, chat: Listing, first: Message) -> None:
        def listen(answer: Answer) -> None:
            if isinstance(answer, Reply) and answer.finish != "error":
                title = title_in(answer, first) or chat.title
                self._services.repository.save(
                    lambda writer: writer.settle_title(chat.id, chat.title, title), relists=True
                )
                self.written.emit()
            elif isinstance(answer, Done):
                if answer.error and not isinstance(answer.error, CancelledError):
                    self._failed.add(chat.id)
                self._ticket = None
                self.wait_for_quiet()

        request = title_request(first, self._services.templates.current)
        self._ticket = self._services.backend.submit_when_idle(request, listen)
