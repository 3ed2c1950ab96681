"""Keeping chats in order: pins, folders, the archive and copies."""

import functools
import itertools
from collections.abc import Callable, Sequence

from fireside.chats.records import Folder, Listing, duplicate, new_id
from fireside.chats.store import Change
from fireside.chats.writer import ChatWriter
from fireside.values.errors import StorageError
from fireside.values.wording import count
from fireside_gui.state.alerts import Alerts
from fireside_gui.state.chat_repository import ChatRepository

_NEW_FOLDER = "New folder"


class ChatFiling:
    """Each change that takes chats out of sight offers Undo."""

    def __init__(
        self, repository: ChatRepository, alerts: Alerts, on_change: Callable[[], object]
    ) -> None:
        self._repository, self._alerts, self._on_change = repository, alerts, on_change

    def folders(self) -> list[Folder]:
        return self._repository.listing(lambda reader: reader.folders())

    def pin(self, chats: Sequence[Listing], is_pinned: bool) -> None:
        self._save(lambda writer: writer.filing.pin(ids_of(chats), is_pinned))

    def archive(self, chats: Sequence[Listing], is_archived: bool) -> None:
        self._save(lambda writer: writer.filing.archive(ids_of(chats), is_archived))
        where = "to" if is_archived else "out of"
        self._offer_undo(f"Moved {named(chats)} {where} the archive.", chats)

    def move(self, chats: Sequence[Listing], folder: str) -> None:
        """Put chats in a folder, or with "" in none. Archived ones leave the archive."""
        if chats := [each for each in chats if each.folder != folder or each.archived]:
            self._save(
                lambda writer: writer.filing.move(ids_of(chats), folder),
                lambda writer: writer.filing.archive(ids_of(chats), False),
            )
            where = f"to “{folder}”" if folder else "to the main list"
            self._offer_undo(f"Moved {named(chats)} {where}.", chats)

    def duplicate(self, chats: Sequence[Listing]) -> list[str]:
        """Copy chats with all their branches, and return the ids of the copies."""
        reader, copies, free_ids = self._repository.reader, [], itertools.count(new_id())
        for each in reversed(chats):  # The last one to be made is listed first.
            try:
                if record := reader.chat(each.id):
                    copies.append(duplicate(record, reader.tree(each.id), free_ids))
            except StorageError as error:
                self._repository.report(error)
        add = ChatWriter.add_tree
        self._save(*(functools.partial(add, chat=chat, nodes=nodes) for chat, nodes in copies))
        return [record.id for record, _ in reversed(copies)]

    def add_folder(self, chats: Sequence[Listing] = ()) -> str:
        """Make a folder for these chats, and return the name that it has for now."""
        taken = {each.name for each in self.folders()}
        numbered = (f"{_NEW_FOLDER} {number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([_NEW_FOLDER], numbered) if each not in taken)
        self._save(
            lambda writer: writer.filing.add_folder(name),
            lambda writer: writer.filing.set_expanded(name, True),
            lambda writer: writer.filing.move(ids_of(chats), name),
            lambda writer: writer.filing.archive(ids_of(chats), False),
        )
        return name

    def set_expanded(self, folder: str, is_expanded: bool) -> None:
        self._save(lambda writer: writer.filing.set_expanded(folder, is_expanded))

    def rename_folder(self, folder: str, name: str) -> None:
        """Giving a folder the name of another merges the two."""
        if not name or name == folder:
            return
        is_merge, chats = any(it.name == name for it in self.folders()), self._chats_in(folder)
        self._save(lambda writer: writer.filing.rename_folder(folder, name))
        if is_merge:
            self._offer_undo(f"Merged “{folder}” into “{name}”.", chats, folder)

    def delete_folder(self, folder: str) -> None:
        chats = self._chats_in(folder)
        self._save(lambda writer: writer.filing.delete_folder(folder))
        kept = " Its chats are kept." if chats else ""
        self._offer_undo(f"Deleted the folder “{folder}”.{kept}", chats, folder)

    def _chats_in(self, folder: str) -> list[Listing]:
        return self._repository.listing(lambda reader: reader.ever_in_folder(folder))

    def _offer_undo(self, text: str, chats: Sequence[Listing], folder: str = "") -> None:
        changes: tuple[Change, ...] = (
            lambda writer: writer.filing.add_folder(folder),
            lambda writer: writer.filing.put_back(chats),
        )
        self._alerts.offer_undo(text, functools.partial(self._save, *changes))

    def _save(self, *changes: Change) -> None:
        self._repository.save(*changes, relists=True)
        self._on_change()


def ids_of(chats: Sequence[Listing]) -> list[str]:
    return [each.id for each in chats]


def named(chats: Sequence[Listing]) -> str:
    """Return the title of one chat, or the number of several."""
    return f"“{chats[0].title}”" if len(chats) == 1 else count(len(chats), "chat")
