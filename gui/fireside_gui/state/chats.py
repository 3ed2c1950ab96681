"""Which chat is open, and what can be done to a chat as a whole."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fireside.chats.records import ChatRecord, Listing, Node
from fireside.files import journal
from fireside.values.errors import StorageError
from fireside.values.messages import Message
from fireside.values.parts import Document, Image
from fireside.values.wording import count
from fireside.values.work import SaveCache
from fireside_gui.state.alerts import Alert, AlertAction
from fireside_gui.state.attachable import Attachable
from fireside_gui.state.branch import Removed
from fireside_gui.state.chat import Chat
from fireside_gui.state.file_reading import FileReading, Reading
from fireside_gui.state.filing import ChatFiling
from fireside_gui.state.message_undo import MessageUndo
from fireside_gui.state.services import ChatSignals, Services
from fireside_gui.state.settings import Settings
from fireside_gui.state.titles import Titles
from fireside_gui.state.trash import Trash


class Chats(QObject):
    """Holds the open chat, and those in the background that reply, ask or are being edited."""

    busy_changed = Signal()
    collections_changed = Signal()
    """A search for the open chat's draft could now have other results."""
    hit_found = Signal(object, str)
    """Carries a message's id and the query that it matched."""

    def __init__(self, parent: QObject, services: Services, settings: Settings) -> None:
        super().__init__(parent)
        self.signals = ChatSignals(self)
        self._muted = ChatSignals(self)
        self._services, self._repository = services, services.repository
        self._settings = settings
        self._background: dict[str, Chat] = {}
        self._message_undo = MessageUndo(services.alerts, lambda: self.current)
        self.readings = FileReading(self, services.backend, services.alerts, lambda: self.current)
        self.filing = ChatFiling(self._repository, services.alerts, self._update_records)
        self.trash = Trash(
            self._repository, services.alerts, self.open, services.tools.forget_chats
        )
        self._resendable: dict[str, tuple[Alert, Message]] = {}
        """By chat: the alert that offers to send a draft again, and that draft."""
        self.current = self._blank()
        self.signals.draft_changed.connect(self._withdraw_stale_retry)
        services.collections.changed.connect(self._on_collections)
        services.repository.replaced.connect(self._reopen)
        self.titles = Titles(self, services, settings, lambda: self.busy)
        self.titles.written.connect(self._update_records)
        for signal in (self.busy_changed, self.signals.draft_changed):
            signal.connect(self.titles.wait_for_quiet)

    @property
    def busy(self) -> set[str]:
        return {each.record.id for each in self._alive() if each.is_working}

    @property
    def asking(self) -> set[str]:
        """The chats in which a call waits for the user's decision."""
        return {each.record.id for each in self._alive() if each.calls.asked}

    def find(self, query: str, limit: int) -> list[Listing]:
        return self._repository.listing(lambda reader: reader.search(query, limit))

    def current_listing(self) -> Listing | None:
        return self._repository.reader.listed(self.current.record.id)

    def open_last(self) -> None:
        journal.note(chat=self._settings.get("chat", ""))
        self.open(self._settings.get("chat", ""))
        self._services.open_chat(self.current.record)
        self._remember()

    def start_new(self, folder: str = "") -> None:
        blank = self._blank()
        blank.record.folder = folder
        self._switch_to(blank)

    def open(self, chat: str, message: int | None = None, query: str = "") -> None:
        try:
            if chat != self.current.record.id:
                found = self._background.pop(chat, None) or self._load(chat)
                if found is None:
                    return
                self._switch_to(found)
        except StorageError as error:
            self._repository.report(error)
        else:
            if message is not None:
                self._reach(message, query)

    def rename(self, chat: str, title: str) -> None:
        if title := " ".join(title.split()):
            self._repository.save(lambda writer: writer.rename(chat, title), relists=True)
            self._update_records()

    def delete(self, *chats: str) -> None:
        """End these chats' replies, and move the chats to the trash."""
        was_open = self.current.record.id
        if not (listings := list(filter(None, map(self._repository.reader.listed, chats)))):
            return
        if was_open in chats:
            self._switch_to(self._blank(), saves=False)
        for chat in listings:
            if leaving := self._background.pop(chat.id, None):
                self.readings.cancel(leaving)
                leaving.close()
                leaving.deleteLater()
            self._services.forget_state(chat.id)
        self.trash.put(listings, was_open)
        # Deleting the cached state has ended any reading ahead, which this signal restarts.
        self.busy_changed.emit()

    def attach(self, source: Attachable, *, to_edit: bool = False) -> None:
        self.readings.add(Reading(self.current, source, to_edit))

    def remove_pictures(self, images: Sequence[Image], *, from_edit: bool = False) -> None:
        """Take pictures out of the draft or the edit, with Undo: a pasted one has no file."""

        def undo() -> None:
            for image, place in reversed(removed):
                self.current.drafting.attach(image, to_edit=from_edit, at=place)

        removed = [(it, self.current.drafting.detach(it, from_edit=from_edit)) for it in images]
        what = count(len(images), "picture") if images[1:] else images[0].name
        self._services.alerts.offer_undo(f"Removed {what}.", undo)

    def read_again(self, document: Document, encoding: str) -> None:
        """Decode an attachment's file as another encoding. It must not have been sent."""
        path = Path(document.path)
        self.readings.add(Reading(self.current, path, encoding=encoding, replacing=document))

    def cancel_edit(self) -> None:
        def undo() -> None:
            self.open(chat)
            if edit and self.current.record.id == chat:
                self.current.drafting.begin_edit(edit.node, edit)

        chat, edit = self.current.record.id, self.current.outbox.edit
        self.current.drafting.set_edit(None)
        if edit and not edit.unsaved.is_blank:
            self._services.alerts.show(
                Alert("Discarded the edit.", AlertAction("Undo", undo), is_error=False)
            )

    def follow_other_windows(self, *, has_changed: bool = False) -> None:
        """Show what another window, or an import that `has_changed` it, did to the open chat."""
        chat, reader = self.current, self._repository.reader
        with suppress(StorageError):
            if not chat.is_unfinished and (stored := reader.chat(chat.record.id)):
                there = _as_seen(stored, reader.path(stored.id, stored.head, 1), stored.draft)
                here = _as_seen(chat.record, chat.branch.nodes[-1:], chat.outbox.draft)
                if has_changed or there != here:
                    self._switch_to(self._make(stored), saves=False)

    def stop_all(self) -> None:
        for each in self._alive():
            each.stop()

    def close(self) -> None:
        for each in self._alive():
            each.close()
        self.trash.close()

    def _remember(self) -> None:
        journal.note(chat=self.current.record.id)
        self._settings.set("chat", self.current.record.id)

    def _alive(self) -> list[Chat]:
        return [self.current, *self._background.values()]

    def _blank(self) -> Chat:
        return self._make(self._services.new_chat())

    def _load(self, chat: str) -> Chat | None:
        record = self._repository.reader.chat(chat)
        return self._make(record) if record else None

    def _make(self, record: ChatRecord) -> Chat:
        chat = Chat(self, self._services, record, self.signals)
        chat.message_deleted.connect(self._on_message_deleted)
        chat.remote_failed.connect(self._offer_retry)
        chat.busy_changed.connect(self.busy_changed)
        return chat

    def _offer_retry(self, failed: Chat, cause: str, node: Node | None) -> None:
        """A partial reply stays, as another version. With no `node`, the draft is sent again."""

        def retry() -> None:
            self.open(chat)
            if self.current.record.id == chat:
                self.current.retry(node) if node else self.current.send()

        chat, alert = failed.record.id, Alert(cause, AlertAction("Try again", retry))
        if node is None:
            self._resendable[chat] = alert, failed.outbox.draft
        self._services.alerts.show(alert, chat)

    def _withdraw_stale_retry(self) -> None:
        """Dismiss "Try again" once the draft changes, or it would send unfinished text."""
        chat = self.current.record.id
        if chat in self._resendable and self._resendable[chat][1] != self.current.outbox.draft:
            self._services.alerts.dismiss(self._resendable.pop(chat)[0])

    def _on_collections(self) -> None:
        for each in self._alive():
            each.retrieval.forget_results()
        if self._services.collections.chosen:
            self.collections_changed.emit()

    def _on_message_deleted(self, chat: str, removed: Removed) -> None:
        self._services.forget_state(chat)
        self._message_undo.offer(chat, removed)

    def _update_records(self) -> None:
        """Have the chats in memory agree with the list, since a record may be saved anew."""
        with suppress(StorageError):
            for record in (each.record for each in self._alive()):
                if now := self._repository.reader.chat(record.id):
                    record.title, record.pinned = now.title, now.pinned
                    record.folder, record.archived = now.folder, now.archived
                elif record.folder not in (each.name for each in self.filing.folders()):
                    record.folder = ""

    def _reach(self, message: int, query: str) -> None:
        def go() -> None:
            chat.branch.reach(message)
            self.hit_found.emit(message, query)

        chat = self.current
        if not (chat.run or chat.calls.running or (chat.comparison and chat.is_working)):
            chat.stop(then=go)
        elif any(node.id == message for node in chat.branch.whole()):
            go()  # Another branch would have to stop the reply.

    def _reopen(self) -> None:
        chat = self.current.record.id
        self.stop_all()
        if fresh := self._load(chat):
            self.readings.cancel(self.current)
            self.current.close()
            self._switch_to(fresh)

    def _switch_to(self, chat: Chat, *, saves: bool = True) -> None:
        left, self.current = self.current, chat
        left.signals, chat.signals = self._muted, self.signals
        kept = (*self._background.values(), left)
        self._background = {it.record.id: it for it in kept if it.is_unfinished or it.calls.asked}
        for each in kept:
            if self._background.get(each.record.id) is not each:
                each.deleteLater()
        if saves:
            self._services.backend.submit(SaveCache(), id)
        self._remember()
        self._services.open_chat(chat.record)
        self.signals.opened.emit()
        for signal in (self.signals.draft_changed, self.signals.status_changed):
            signal.emit()


def _as_seen(record: ChatRecord, last: list[Node], draft: Message) -> object:
    """Return what another window, or the terminal, may have changed about a chat."""
    setup = json.dumps(record.setup, sort_keys=True)  # As stored, where a tuple is a list.
    return record.system, setup, draft, [(it.id, it.message, it.outcome) for it in last]
