"""Changing saved chats. Each method is one transaction."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Iterable, Sequence

from fireside.chats import words
from fireside.chats.codec import encode_attachments, encode_outcome
from fireside.chats.database import Database
from fireside.chats.records import ChatRecord, Draft, Node


class ChatWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._run = database.rows

    def ensure(self, chat: ChatRecord) -> None:
        """Make the chat's row, or bring it back if another window has deleted it."""
        with self._database.transaction():
            is_new = self._run(
                "INSERT OR IGNORE INTO chats (id, title, created, updated, pinned, system) "
                "VALUES (?, '', ?, ?, ?, ?) RETURNING id",
                *(chat.id, chat.created, chat.updated, chat.pinned, chat.system),
            )
            if is_new:
                self.rename(chat.id, chat.title)
            else:
                self._run(
                    "UPDATE chats SET deleted = NULL WHERE id = ? AND deleted NOTNULL", chat.id
                )

    def rename(self, chat: str, title: str) -> None:
        with self._database.transaction():
            for row in self._run(
                "UPDATE chats SET title = ? WHERE id = ? RETURNING number", title, chat
            ):
                self._index(-row["number"], title)

    def pin_chat(self, chat: str, pinned: bool) -> None:
        self._run("UPDATE chats SET pinned = ? WHERE id = ?", pinned, chat)

    def set_head(self, chat: str, head: int | None) -> None:
        self._run("UPDATE chats SET head = ? WHERE id = ?", head, chat)

    def set_system(self, chat: str, system: str) -> None:
        self._run("UPDATE chats SET system = ? WHERE id = ?", system, chat)

    def set_draft(self, chat: ChatRecord, draft: Draft, before: Draft) -> None:
        """Replace the draft `before`. A chat that holds nothing else comes and goes with it."""
        with self._database.transaction():
            stored = self._database.value("SELECT draft FROM chats WHERE id = ?", chat.id)
            if (
                stored
                and stored != before.text.encode(errors="replace").decode()
                and stored not in draft.text
            ):
                # Another window has written here. Its text lives on as the draft of a new chat.
                self.set_draft(ChatRecord(system=chat.system), Draft(stored), Draft())
            if draft:
                self.ensure(chat)
            self._run("UPDATE chats SET draft = ? WHERE id = ?", draft.text, chat.id)
            # They can be large, and this runs at every key press.
            if draft.attachments != before.attachments or stored is None:
                self._run(
                    "INSERT OR REPLACE INTO draft_files VALUES (?, ?)",
                    chat.id,
                    encode_attachments(draft.attachments),
                )
            if not draft and not self._run(
                "SELECT 1 FROM messages WHERE chat = ? LIMIT 1", chat.id
            ):
                self._erase(chat.id)

    def set_deleted(self, chat: str, is_deleted: bool) -> None:
        """Hide a chat until `purge`, or bring it back."""
        self._run(
            "UPDATE chats SET deleted = ? WHERE id = ?", time.time() if is_deleted else None, chat
        )

    def purge(self, chats: Iterable[str] = (), *, deleted_before: float = 0) -> None:
        """Erase for good those of these chats that are deleted, and any deleted before a time."""
        chosen = set(chats)
        with self._database.transaction():
            deleted = self._run("SELECT id, deleted FROM chats WHERE deleted IS NOT NULL")
            due = [id_ for id_, when in deleted if id_ in chosen or when < deleted_before]
            for chat in due:
                self._erase(chat)
            if due:  # Until then the index only marks their words as deleted.
                self._run("INSERT INTO search (search) VALUES ('optimize')")

    def add(self, chat: ChatRecord, node: Node, shown: Sequence[Node] = ()) -> None:
        """Add a message, and make it the head. `shown` are the messages that it follows."""
        with self._database.transaction():
            self.ensure(chat)
            # If another window has deleted what this one is showing, that comes back.
            for each in [node] if self._has(node.parent) else [*shown, node]:
                if not self._has(each.id):
                    parent = self._surviving_parent(chat.id, each)
                    self._insert(chat.id, dataclasses.replace(each, parent=parent))
            self._run(
                "UPDATE chats SET head = ?, updated = ? WHERE id = ?",
                node.id,
                node.created,
                chat.id,
            )

    def add_tree(self, chat: ChatRecord, nodes: Iterable[Node]) -> None:
        with self._database.transaction():
            self.ensure(chat)
            self.graft(chat.id, nodes)
            self.set_head(chat.id, chat.head)
            self.set_draft(chat, chat.draft, Draft())

    def graft(self, chat: str, nodes: Iterable[Node]) -> None:
        with self._database.transaction():
            for node in nodes:
                self._insert(chat, node)

    def catch_up_with(self, chat: ChatRecord) -> None:
        """Show the branch that a newer copy of the chat shows."""
        update = "UPDATE chats SET head = coalesce(?, head), updated = ? WHERE id = ?"
        self._run(update, chat.head, chat.updated, chat.id)

    def append(self, message: int, text: str, reasoning: str) -> None:
        """Add to a reply. This costs the same however long the reply is."""
        self._run(
            "INSERT INTO pieces (message, text, reasoning) VALUES (?, ?, ?)",
            message,
            text,
            reasoning,
        )

    def update(self, chat: str, node: Node) -> None:
        """Save what can change about a message besides its text, and gather its pieces."""
        with self._database.transaction():
            self.gather_pieces()
            self._run(
                "UPDATE messages SET pinned = ?, outcome = ?, reasoning_seconds = ?, setup = ? "
                "WHERE id = ?",
                *(node.pinned, encode_outcome(node.outcome), node.reasoning_seconds),
                *(self._setup(chat, node), node.id),
            )

    def gather_pieces(self) -> None:
        """Move pieces into their messages. It is safe while another process is adding more."""
        if not self._run("SELECT 1 FROM pieces LIMIT 1"):
            return
        with self._database.transaction():
            gathered: dict[int, tuple[list[str], list[str]]] = {}
            for piece in self._run("SELECT * FROM pieces ORDER BY number"):
                texts, reasonings = gathered.setdefault(piece["message"], ([], []))
                texts.append(piece["text"])
                reasonings.append(piece["reasoning"])
            for message, (texts, reasonings) in gathered.items():
                update = (
                    "UPDATE messages SET text = text || ?, reasoning = reasoning || ? "
                    "WHERE id = ? RETURNING text"
                )
                for row in self._run(update, "".join(texts), "".join(reasonings), message):
                    self._index(message, row["text"])
            self._run("DELETE FROM pieces")

    def remove(self, chat: str, node: Node) -> None:
        """Delete one message. What followed it now follows its parent."""
        with self._database.transaction():
            for row in self._run("DELETE FROM messages WHERE id = ? RETURNING parent", node.id):
                self._run(
                    "UPDATE messages SET parent = ? WHERE chat = ? AND parent = ?",
                    row[0],
                    chat,
                    node.id,
                )
                self._run(
                    "UPDATE chats SET head = ? WHERE id = ? AND head = ?", row[0], chat, node.id
                )
            self._run("DELETE FROM pieces WHERE message = ?", node.id)
            self._run("DELETE FROM search WHERE rowid = ?", node.id)

    def put_back(self, chat: ChatRecord, node: Node, children: Iterable[int]) -> None:
        """Undo `remove`."""
        with self._database.transaction():
            self.add(chat, node)
            for child in children:
                self.set_parent(child, node.id)

    def set_parent(self, message: int, parent: int) -> None:
        self._run("UPDATE messages SET parent = ? WHERE id = ?", parent, message)

    def _surviving_parent(self, chat: str, node: Node) -> int | None:
        """Return the parent or, if that is gone, the newest message older than `node`."""
        if self._has(node.parent):
            return node.parent
        query = "SELECT max(id) FROM messages WHERE chat = ? AND id < ?"
        older: int | None = self._database.value(query, chat, node.id)
        return older

    def _has(self, message: int | None) -> bool:
        return message is None or bool(self._run("SELECT 1 FROM messages WHERE id = ?", message))

    def _insert(self, chat: str, node: Node) -> None:
        self._run(
            "INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(node.id, chat, node.parent, node.role, node.created, node.pinned),
            *(self._setup(chat, node), encode_outcome(node.outcome), node.reasoning_seconds),
            *(node.text, node.reasoning, encode_attachments(node.attachments)),
        )
        self._index(node.id, " ".join([node.text, *(each.name for each in node.attachments)]))

    def _setup(self, chat: str, node: Node) -> str | None:
        """Store a setup once for each chat: it holds the whole template."""
        if not node.setup:
            return None
        text = json.dumps(node.setup, sort_keys=True)
        key = hashlib.sha256(text.encode()).hexdigest()[:16]
        self._run("INSERT OR IGNORE INTO setups VALUES (?, ?, ?)", chat, key, text)
        return key

    def _index(self, row: int, text: str) -> None:
        self._run(
            "INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)", row, words.indexed(text)
        )

    def _erase(self, chat: str) -> None:
        messages = "(SELECT id FROM messages WHERE chat = ?)"
        for statement in (
            f"DELETE FROM search WHERE rowid IN {messages}",
            f"DELETE FROM pieces WHERE message IN {messages}",
            "DELETE FROM search WHERE rowid = (SELECT -number FROM chats WHERE id = ?)",
            "DELETE FROM messages WHERE chat = ?",
            "DELETE FROM draft_files WHERE chat = ?",
            "DELETE FROM setups WHERE chat = ?",
            "DELETE FROM chats WHERE id = ?",
        ):
            self._run(statement, chat)
