"""Changing saved chats. Each method is one transaction."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Iterable, Mapping, Sequence

from fireside.chats import words
from fireside.chats.codec import blob_of, encode_outcome, encode_part
from fireside.chats.database import Database
from fireside.chats.filing import Filing
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, draft_of
from fireside.chats.searched import searched_text
from fireside.values.messages import Message
from fireside.values.parts import Part

_HOLDS_MORE_THAN_A_DRAFT = """
    SELECT 1 FROM chats WHERE id = ?1 AND (
        pinned OR (title != '' AND NOT has_provisional_title)
        OR EXISTS (SELECT 1 FROM messages WHERE chat = ?1)
    )"""


class ChatWriter:
    """The changes to a `Database`. Each keeps the search index in step."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._run = database.rows
        self.filing = Filing(database)

    def ensure(self, chat: ChatRecord) -> None:
        """Make the chat's row, or bring it back if another window has deleted it."""
        with self._database.transaction():
            columns = {
                "id": chat.id,
                "title": "",
                "created": chat.created,
                "updated": chat.updated,
                "pinned": chat.pinned,
                "system": chat.system,
                "setup": json.dumps(chat.setup),
                "folder": chat.folder,
                "archived": chat.archived,
                "shows_confidence": chat.shows_confidence,
            }
            if self._insert_row("chats", columns):
                self.rename(chat.id, chat.title)
            else:
                self._run(
                    "UPDATE chats SET deleted = NULL WHERE id = ? AND deleted NOTNULL", chat.id
                )

    def rename(self, chat: str, title: str, *, is_provisional: bool = False) -> None:
        """Set a title. A provisional one, which a model may improve on, replaces no other kind."""
        update = """
            UPDATE chats SET title = ?1, has_provisional_title = ?2
            WHERE id = ?3 AND (NOT ?2 OR has_provisional_title OR title = '') RETURNING number"""
        with self._database.transaction():
            for row in self._run(update, title, is_provisional, chat):
                self._index(-row["number"], title)

    def settle_title(self, chat: str, provisional: str, title: str) -> None:
        """Replace a provisional title for good, unless the chat has been given another since."""
        query = "SELECT 1 FROM chats WHERE id = ? AND has_provisional_title AND title = ?"
        with self._database.transaction():
            if self._run(query, chat, provisional):
                self.rename(chat, title)

    def set_head(self, chat: str, head: int | None) -> None:
        self._run("UPDATE chats SET head = ? WHERE id = ?", head, chat)

    def set_system(self, chat: str, system: str) -> None:
        self._run("UPDATE chats SET system = ? WHERE id = ?", system, chat)

    def set_setup(self, chat: str, setup: Mapping[str, object]) -> None:
        self._run("UPDATE chats SET setup = ? WHERE id = ?", json.dumps(setup), chat)

    def set_shows_confidence(self, chat: str, shows: bool) -> None:
        self._run("UPDATE chats SET shows_confidence = ? WHERE id = ?", shows, chat)

    def set_draft(self, chat: ChatRecord, draft: Message, before: Message) -> None:
        """Replace the draft `before`. A chat that holds nothing else comes and goes with it."""
        with self._database.transaction():
            stored = self._database.value("SELECT draft FROM chats WHERE id = ?", chat.id)
            if stored and stored != before.content and stored not in draft.content:
                # Another window has written here. Its text lives on as the draft of a new chat.
                self.set_draft(
                    ChatRecord(system=chat.system, setup=chat.setup), draft_of(stored), EMPTY_DRAFT
                )
            if not draft.is_blank:
                self.ensure(chat)
            self._run("UPDATE chats SET draft = ? WHERE id = ?", draft.content, chat.id)
            if draft.parts != before.parts or stored is None:  # This runs at every key press.
                last = self._database.value("SELECT max(number) FROM parts")
                # The new rows go in first, so that a blob that stays in use is not written again.
                self._insert_parts(draft.parts, draft=chat.id)
                self._run("DELETE FROM parts WHERE draft = ? AND number <= ?", chat.id, last)
            if draft.is_blank and not self._run(_HOLDS_MORE_THAN_A_DRAFT, chat.id):
                self._erase(chat.id)

    def set_deleted(self, chat: str, is_deleted: bool, when: float | None = None) -> None:
        """Move a chat to the trash, where it stays until `purge`, or bring it back."""
        deleted = (when or time.time()) if is_deleted else None
        self._run("UPDATE chats SET deleted = ? WHERE id = ?", deleted, chat)

    def purge(self, chats: Iterable[str], *, optimizes: bool = True) -> None:
        """Erase for good those of these chats that are in the trash."""
        with self._database.transaction():
            for chat in chats:
                if self._run("SELECT 1 FROM chats WHERE id = ? AND deleted NOTNULL", chat):
                    self._erase(chat)
            if optimizes:
                self.optimize_index()

    def optimize_index(self) -> None:
        """Rewrite the search index. Until then, FTS5 keeps the words of erased rows on disk."""
        self._run("INSERT INTO search (search) VALUES ('optimize')")

    def add(self, chat: ChatRecord, node: Node, shown: Sequence[Node] = ()) -> None:
        """Add a message after those `shown`, as the head. One of the user's unarchives the chat."""
        with self._database.transaction():
            self.ensure(chat)
            # If another window has deleted messages that this one shows, they are saved again.
            for each in [node] if self._has(node.parent) else [*shown, node]:
                if not self._has(each.id):
                    parent = self._surviving_parent(chat.id, each)
                    self._insert(chat.id, dataclasses.replace(each, parent=parent))
            self._run(
                "UPDATE chats SET head = ?, updated = ?, archived = archived AND ? WHERE id = ?",
                node.id,
                node.created,
                node.role != "user",
                chat.id,
            )

    def add_tree(self, chat: ChatRecord, nodes: Iterable[Node]) -> None:
        """Save a whole chat, with its branches and its draft."""
        with self._database.transaction():
            self.ensure(chat)
            self.add_nodes(chat.id, nodes)
            self.set_head(chat.id, chat.head)
            self.set_draft(chat, chat.draft, EMPTY_DRAFT)

    def add_nodes(self, chat: str, nodes: Iterable[Node]) -> None:
        """Add messages to a saved chat, leaving its head as it is."""
        with self._database.transaction():
            for node in nodes:
                self._insert(chat, node)

    def adopt_head(self, chat: ChatRecord) -> None:
        """Take the head and the time of a newer copy of the chat."""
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
        """Save what can change about a message, with a reply's calls and a tool's result.

        A reply's text is gathered from its pieces: `node` may be ahead of those saved so far.
        """
        with self._database.transaction():
            self.gather_pieces()
            changed = self._run(
                "UPDATE messages SET pinned = ?, outcome = ?, reasoning_seconds = ?, setup = ?, "
                "text = coalesce(?, text) WHERE id = ? RETURNING 1",
                *(node.pinned, encode_outcome(node.outcome), node.reasoning_seconds),
                *(self._setup(chat, node), node.text if node.role == "tool" else None, node.id),
            )
            if changed and node.role != "user":
                last = self._database.value("SELECT max(number) FROM parts")
                self._insert_parts(node.message.parts, message=node.id)
                self._run("DELETE FROM parts WHERE message = ? AND number <= ?", node.id, last)
                self._index_message(node.id)
                self.set_probabilities(node)

    def set_probabilities(self, node: Node) -> None:
        if node.probabilities:
            insert = "INSERT OR REPLACE INTO probabilities SELECT id, ? FROM messages WHERE id = ?"
            self._run(insert, node.probabilities.packed, node.id)

    def set_pinned(self, message: int, is_pinned: bool) -> None:
        """Unlike `update`, this keeps what another window has saved of the message meanwhile."""
        self._run("UPDATE messages SET pinned = ? WHERE id = ?", is_pinned, message)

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
                self._run(
                    "UPDATE messages SET text = text || ?, reasoning = reasoning || ? WHERE id = ?",
                    *("".join(texts), "".join(reasonings), message),
                )
                self._index_message(message)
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

    def put_back(self, chat: ChatRecord, nodes: Iterable[Node], children: Iterable[int]) -> None:
        """Undo `remove` for messages, parents first. `children` follow the first of them again."""
        first, *others = nodes
        with self._database.transaction():
            self.ensure(chat)
            parent = self._surviving_parent(chat.id, first)
            self.add_nodes(chat.id, [dataclasses.replace(first, parent=parent), *others])
            for child in children:
                self.set_parent(child, first.id)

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
        columns = {
            "id": node.id,
            "chat": chat,
            "parent": node.parent,
            "role": node.role,
            "created": node.created,
            "pinned": node.pinned,
            "setup": self._setup(chat, node),
            "outcome": encode_outcome(node.outcome),
            "reasoning_seconds": node.reasoning_seconds,
            "text": node.text,
            "reasoning": node.reasoning,
        }
        if self._insert_row("messages", columns):
            self._insert_parts(node.message.parts, message=node.id)
            self._index_message(node.id)
            self.set_probabilities(node)

    def _insert_parts(self, parts: Sequence[Part], **owner: int | str) -> None:
        for part in parts:
            row = encode_part(part)
            if row.blob and not self._run("SELECT 1 FROM blobs WHERE hash = ?", row.blob):
                self._insert_row("blobs", {"hash": row.blob, "bytes": blob_of(part)})
            self._insert_row("parts", owner | row._asdict())

    def _insert_row(self, table: str, columns: Mapping[str, object]) -> bool:
        """Insert values by column name. Return false if the row's key is taken."""
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        insert = f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks}) RETURNING 1"
        return bool(self._run(insert, *columns.values()))

    def _setup(self, chat: str, node: Node) -> str | None:
        """Store a setup once for each chat: it holds the whole template."""
        if not node.setup:
            return None
        text = json.dumps(node.setup, sort_keys=True)
        key = hashlib.sha256(text.encode()).hexdigest()[:16]
        self._insert_row("setups", {"chat": chat, "hash": key, "json": text})
        return key

    def _index_message(self, message: int) -> None:
        if (text := searched_text(self._database, message)) is not None:
            self._index(message, text)

    def _index(self, row: int, text: str) -> None:
        self._run(
            "INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)", row, words.indexed(text)
        )

    def _erase(self, chat: str) -> None:
        """Delete a chat's rows. Triggers delete its parts, and the blobs that only it used."""
        messages = "(SELECT id FROM messages WHERE chat = ?)"
        for statement in (
            f"DELETE FROM search WHERE rowid IN {messages}",
            f"DELETE FROM pieces WHERE message IN {messages}",
            "DELETE FROM search WHERE rowid = (SELECT -number FROM chats WHERE id = ?)",
            "DELETE FROM messages WHERE chat = ?",
            "DELETE FROM setups WHERE chat = ?",
            "DELETE FROM chats WHERE id = ?",
        ):
            self._run(statement, chat)
