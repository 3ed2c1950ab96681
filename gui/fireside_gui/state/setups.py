"""Each chat's own set-up: reading it, changing the open chat's, and saving it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from fireside.chats.chat_setup import ChatSetup
from fireside.chats.presets import first_release_setup
from fireside.chats.records import ChatRecord
from fireside.files.record import Json
from fireside.values.errors import InputError, StorageError
from fireside_gui.state.branch import PAGE
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.models import Models
from fireside_gui.state.settings import Settings


class Setups(QObject):
    """The open chat's set-up, which the settings show, and those of the chats in the background.

    A blank chat has no row in the database, so the settings keep its changes while it has none.
    """

    changed = Signal()
    opened = Signal()
    leaving = Signal()
    """The last chance to change the set-up of the chat that has been open."""

    def __init__(
        self, parent: QObject, repository: ChatRepository, settings: Settings, models: Models
    ) -> None:
        super().__init__(parent)
        self.current = ChatSetup()
        self._repository, self._settings, self._models = repository, settings, models
        self._open = ChatRecord()
        self._has_row = False
        self._default = ChatSetup()
        self._left_at_switch: dict[str, int] = {}
        """By chat: how often the model had been switched when the user left it."""
        is_upgrade = not settings.get("chats_have_setups", False)
        self._open_at_upgrade = settings.get("chat", "") if is_upgrade else ""
        settings.set("chats_have_setups", True)
        repository.changed.connect(self._follow_row)

    def of(self, chat: ChatRecord) -> ChatSetup:
        return self.current if chat is self._open else ChatSetup.of_chat(chat)

    def new_chat(self, default: ChatSetup) -> ChatRecord:
        """Return a blank chat, set up as `default` unless the last one was changed and not used."""
        self.leaving.emit()
        chat, kept, self._default = ChatRecord(), self._kept_blank(), default
        self.forget_blank()
        if kept and not self._is_stored(str(kept.get("chat"))):
            default = ChatSetup.from_json(kept)
            self._keep_blank(chat, default)
        default.write_to(chat)
        return chat

    def forget_blank(self) -> None:
        self._settings.set("blank_chat", None)

    def open(self, chat: ChatRecord) -> None:
        self.leaving.emit()
        self._left_at_switch[self._open.id] = self._models.switches
        if not chat.setup:
            self._save(chat, self._first_setup(chat))
        self._open, self.current = chat, ChatSetup.of_chat(chat)
        self._has_row = self._is_stored(chat.id)
        self.changed.emit()
        self.opened.emit()

    def change(self, **changes: Any) -> None:
        """Change some fields of the open chat's set-up."""
        self.set(replace(self.current, **changes))

    def set(self, setup: ChatSetup) -> None:
        if setup != self.current:
            if not self._has_row:
                self._keep_blank(self._open, setup)
            self._save(self._open, setup)

    def begin_reply(self, chat: ChatRecord, setup: ChatSetup) -> None:
        """Record the model that replies. A chat in the background is not moved to another."""
        own = self.of(chat)
        was_left = chat is not self._open and self._left_at_switch[chat.id] != self._models.switches
        if was_left and own.model and setup.model and not own.model.is_same(setup.model):
            raise InputError(
                f"This chat uses {own.model.name}, and another model was chosen while it waited. "
                "Nothing was sent."
            )
        if setup != own:
            self._save(chat, setup)

    def _first_setup(self, chat: ChatRecord) -> ChatSetup:
        """Return the set-up for a chat that was imported, or stored by the first release."""
        if chat.head is None or chat.id == self._open_at_upgrade:
            return replace(first_release_setup(), system=chat.system)
        with suppress(StorageError):
            return ChatSetup.of_chat(chat, self._repository.reader.path(chat.id, chat.head, PAGE))
        return ChatSetup.of_chat(chat)

    def _follow_row(self) -> None:
        """A chat without messages gains and loses its row with its draft."""
        had_row, self._has_row = self._has_row, self._is_stored(self._open.id)
        is_changed = replace(self.current, model=self._default.model) != self._default
        if self._has_row and self._kept_blank().get("chat") == self._open.id:
            self.forget_blank()
        elif had_row and not self._has_row and is_changed:
            self._keep_blank(self._open, self.current)

    def _is_stored(self, chat: str) -> bool:
        """A chat in the trash counts."""
        with suppress(StorageError):
            return self._repository.reader.listed(chat) is not None
        return False

    def _kept_blank(self) -> Json:
        return self._settings.get("blank_chat", Json())

    def _keep_blank(self, chat: ChatRecord, setup: ChatSetup) -> None:
        self._settings.set("blank_chat", setup.as_json() | {"chat": chat.id})

    def _save(self, chat: ChatRecord, setup: ChatSetup) -> None:
        setup.write_to(chat)
        self._repository.save(
            lambda writer: writer.set_system(chat.id, chat.system),
            lambda writer: writer.set_setup(chat.id, chat.setup),
        )
        if chat is self._open:
            self.current = setup
            self.changed.emit()
