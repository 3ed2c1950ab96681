"""Read-ahead: prefilling the open chat and its draft before the user presses Enter."""

from contextlib import suppress

from PySide6.QtCore import QObject, QTimer

from fireside.values.errors import FiresideError
from fireside.values.messages import Message, amended
from fireside.values.text import finished_words
from fireside.values.work import ReadAhead
from fireside_gui.state.chats import Chats
from fireside_gui.state.outbox import Outbox
from fireside_gui.state.services import Services
from fireside_gui.state.settings import Settings

_SETTLE_MS, _PAUSE_MS = 300, 190  # The pause is just over the time between a quick typist's keys.
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")


class ReadingAhead(QObject):
    """Prefills the draft: each finished word at once, and the whole prompt when typing pauses."""

    def __init__(
        self, parent: QObject, services: Services, chats: Chats, settings: Settings
    ) -> None:
        super().__init__(parent)
        self._backend, self._models = services.backend, services.models
        self._chats, self._settings = chats, settings
        self._settled: object = None
        self._words = QTimer(self, singleShot=True)
        self._words.timeout.connect(lambda: self._read(to_the_reply=False))
        self._pause = QTimer(self, singleShot=True)
        self._pause.timeout.connect(lambda: self._read(to_the_reply=True))
        chats.signals.draft_changed.connect(self._on_draft)
        chats.signals.opened.connect(self._backend.stop_reading_ahead)
        settings.changed.connect(self._on_setting)
        for signal in (
            chats.signals.opened,
            chats.busy_changed,
            services.models.changed,
            services.templates.changed,
            services.options.changed,
            services.formats.changed,
            services.tools.changed,
            chats.collections_changed,
        ):
            signal.connect(self._start_over)

    def _start_over(self) -> None:
        """Wait a little: the user may be going through their chats, or writing a system prompt."""
        self._words.stop()
        self._pause.start(_SETTLE_MS)

    def _on_setting(self, key: str) -> None:
        if key == "read_ahead":
            self._backend.stop_reading_ahead()
            self._start_over()

    def _on_draft(self) -> None:
        draft = _being_written(self._chats.current.outbox)
        settled = (draft.parts, finished_words(draft.content))
        if settled != self._settled:
            self._words.start(0)  # After the key has been painted.
        self._settled = settled
        self._pause.start(0 if draft.content.endswith(_QUESTION_MARKS) else _PAUSE_MS)

    def _read(self, *, to_the_reply: bool) -> None:
        chat, draft = self._chats.current, _being_written(self._chats.current.outbox)
        # Beside scoring, it would read the whole chat again in a second slot.
        is_local = self._models.is_ready and not (self._models.remote or chat.confidence.scoring)
        is_wanted = to_the_reply or not draft.is_blank
        if not (is_local and is_wanted and self._settings.get("read_ahead", True)):
            return
        # Reading an edit ahead costs the cache the turns after it, which only a picture is worth.
        edit = chat.outbox.edit
        with suppress(FiresideError):  # The composer shows it, or the next reply reports it.
            if not chat.branch.read_for_a_frame():
                (self._pause if to_the_reply else self._words).start(0)
            elif request := chat.upcoming.up_to_result():
                self._backend.read_ahead(ReadAhead(request, is_whole=False))
            elif not chat.is_working and (not edit or edit.unsaved.images):
                is_whole = to_the_reply and not draft.is_blank
                typed = draft if is_whole else amended(draft, content=finished_words(draft.content))
                replaced = edit.node if edit else None
                if request := chat.upcoming.with_draft(typed, self._on_searched, replaced):
                    self._backend.read_ahead(ReadAhead(request, is_whole))

    def _on_searched(self) -> None:
        self._read(to_the_reply=not self._pause.isActive())


def _being_written(outbox: Outbox) -> Message:
    return outbox.edit.changed if outbox.edit else outbox.draft
