"""Replacing a stored message, which only importing does."""

from fireside.chats.database import Database
from fireside.chats.records import Node
from fireside.chats.writer import ChatWriter


def rewrite(database: Database, chat: str, old_id: int, node: Node) -> None:
    """Put `node` in the place of a stored message. It may have another id."""
    with database.transaction():
        database.rows("DELETE FROM messages WHERE id = ?", old_id)
        database.rows("DELETE FROM search WHERE rowid = ?", old_id)
        database.rows("DELETE FROM pieces WHERE message = ?", old_id)  # `node` holds their text.
        ChatWriter(database).add_nodes(chat, [node])
        if node.id != old_id:
            update = "UPDATE messages SET parent = ? WHERE chat = ? AND parent = ?"
            database.rows(update, node.id, chat, old_id)
            move_head(database, chat, old_id, node.id)


def move_head(database: Database, chat: str, old: int, new: int) -> None:
    """Make `new` the chat's head, if `old` is."""
    database.rows("UPDATE chats SET head = ? WHERE id = ? AND head = ?", new, chat, old)
