"""Changing where chats are listed: pinned, in a folder, or in the archive."""

from collections.abc import Iterable

from fireside.chats.database import Database
from fireside.chats.records import Listing


class Filing:
    """Part of a `ChatWriter`. A folder is known by its name, and "" stands for none."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._run = database.rows

    def pin(self, chats: Iterable[str], is_pinned: bool) -> None:
        self._set(chats, "pinned", is_pinned)

    def archive(self, chats: Iterable[str], is_archived: bool) -> None:
        self._set(chats, "archived", is_archived)

    def move(self, chats: Iterable[str], folder: str) -> None:
        """Put chats in a folder, which is made if need be."""
        self._set(chats, "folder", folder)

    def put_back(self, chats: Iterable[Listing]) -> None:
        """Return chats to where these listings show them."""
        update = "UPDATE chats SET folder = ?, archived = ? WHERE id = ?"
        with self._database.transaction():
            for each in chats:
                self._run(update, each.folder, each.archived, each.id)

    def add_folder(self, name: str) -> None:
        """Make a folder, unless there is one of this name."""
        if name:
            self._run("INSERT OR IGNORE INTO folders (name) VALUES (?)", name)

    def set_expanded(self, folder: str, is_expanded: bool) -> None:
        self._run("UPDATE folders SET is_expanded = ? WHERE name = ?", is_expanded, folder)

    def rename_folder(self, folder: str, name: str) -> None:
        """If the name is taken, the two folders become one."""
        with self._database.transaction():
            self._run("UPDATE OR REPLACE folders SET name = ? WHERE name = ?", name, folder)
            self._run("UPDATE chats SET folder = ? WHERE folder = ?", name, folder)

    def delete_folder(self, folder: str) -> None:
        """Its chats stay, in no folder."""
        with self._database.transaction():
            self._run("UPDATE chats SET folder = '' WHERE folder = ?", folder)
            self._run("DELETE FROM folders WHERE name = ?", folder)

    def _set(self, chats: Iterable[str], column: str, value: object) -> None:
        with self._database.transaction():
            for chat in chats:
                self._run(f"UPDATE chats SET {column} = ? WHERE id = ?", value, chat)
