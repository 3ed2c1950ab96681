"""Reading saved chats."""

import itertools
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Literal

from fireside.chats import words
from fireside.chats.codec import decode_chat, decode_node, decode_part
from fireside.chats.database import DamagedError, Database
from fireside.chats.records import ChatRecord, Folder, Listing, Node, draft_of, title_for
from fireside.chats.searched import searched_text
from fireside.values.errors import InputError, StorageError
from fireside.values.parts import Part
from fireside.values.text import well_formed

_NODES = """
    SELECT m.*, s.json, p.packed, EXISTS (SELECT 1 FROM parts WHERE message = m.id) AS has_parts
    FROM messages m LEFT JOIN setups s ON (s.chat, s.hash) = (m.chat, m.setup)
    LEFT JOIN probabilities p ON p.message = m.id"""
_LISTED = """
    c.id, c.title, c.updated, c.pinned, c.folder, c.archived, c.deleted,
    substr(c.draft, 1, 400) AS draft"""
_IN_ORDER = "ORDER BY pinned DESC, updated DESC"
_DESCENDING_FROM = """
    WITH RECURSIVE down(id) AS (
        SELECT ?2 UNION
        SELECT m.id FROM down JOIN messages m ON m.chat = ?1 AND m.parent = down.id
    )"""
_LONGEST_SEARCHED = 200_000
_DRAFT_AND_NAMES = f"""
    substr(c.draft, 1, {_LONGEST_SEARCHED}) || coalesce((
        SELECT ' ' || group_concat(json_extract(fields, '$.name'), ' ') FROM parts
        WHERE draft = c.id AND json_valid(fields)
    ), '')"""
_MOST_SUGGESTED = 3
_ALL = -1


class ChatReader:
    """The queries on a `Database`. A damaged chat raises a `StorageError` that names it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def listing(self, limit: int = _ALL) -> list[Listing]:
        """Return all chats that are not deleted: the pinned ones first, then by last change."""
        return self._list(f"deleted IS NULL {_IN_ORDER} LIMIT ?", limit)

    def in_folder(self, folder: str, limit: int = _ALL) -> list[Listing]:
        """Return a folder's part of `listing`, less the archived chats. "" is no folder."""
        where = "deleted IS NULL AND archived = 0 AND folder = ?"
        return self._list(f"{where} {_IN_ORDER} LIMIT ?", folder, limit)

    def ever_in_folder(self, folder: str) -> list[Listing]:
        """Return all chats that name a folder, archived and deleted ones too."""
        return self._list("folder = ?", folder)

    def in_archive(self, limit: int = _ALL) -> list[Listing]:
        return self._list("archived AND deleted IS NULL ORDER BY updated DESC LIMIT ?", limit)

    def in_trash(self, limit: int = _ALL) -> list[Listing]:
        """Return the deleted chats, from the one that was deleted last."""
        return self._list("deleted NOTNULL ORDER BY deleted DESC LIMIT ?", limit)

    def awaiting_title(self, since: float) -> list[Listing]:
        """Return the chats changed since a time that have a reply and a provisional title."""
        where = """
            has_provisional_title AND updated > ? AND deleted IS NULL
            AND EXISTS (SELECT 1 FROM messages WHERE chat = c.id AND role = 'assistant')"""
        return self._list(f"{where} ORDER BY updated DESC", since)

    def listed(self, chat: str) -> Listing | None:
        return next(iter(self._list("id = ?", chat)), None)

    def folders(self) -> list[Folder]:
        """Return the folders in alphabetical order."""
        query = """
            SELECT name, is_expanded, (
                SELECT count(*) FROM chats WHERE deleted IS NULL AND archived = 0 AND folder = name
            ) FROM folders"""
        found = (Folder(name, count, bool(it)) for name, it, count in self._database.rows(query))
        return sorted(found, key=lambda each: (words.folded(each.name), each.name))

    def search(self, query: str, limit: int = _ALL) -> list[Listing]:
        """Return the chats with all the words in their title, their draft or one message."""
        if not (expression := words.match_expression(well_formed(query))):
            return []
        in_titles = f"""
            SELECT {_LISTED}, NULL AS message, '' AS draft_text
            FROM search JOIN chats c ON c.number = -search.rowid
            WHERE search MATCH ? AND search.rowid < 0 AND deleted IS NULL ORDER BY search.rowid"""
        in_messages = f"""
            SELECT {_LISTED}, m.id AS message, '' AS draft_text FROM search
            CROSS JOIN messages m ON m.id = search.rowid CROSS JOIN chats c ON c.id = m.chat
            WHERE search MATCH ? AND search.rowid > 0 AND deleted IS NULL
            ORDER BY search.rowid DESC"""
        by_title, by_message = (
            self._first_of_each_chat(each, expression, limit) for each in (in_titles, in_messages)
        )
        rows = list((by_title | self._drafts_with(query) | by_message).values())
        return [self._hit(row, query) for row in (rows if limit == _ALL else rows[:limit])]

    def find(self, start_of_id: str) -> str:
        """Return the id of the one chat whose id begins so."""
        where = "substr(id, 1, length(?1)) = ?1 AND deleted IS NULL ORDER BY updated DESC LIMIT ?2"
        found = self._list(where, start_of_id, _MOST_SUGGESTED)
        if len(found) == 1:
            return found[0].id
        problem = "Several chats have" if found else "No chat has"
        meant = found or self.search(start_of_id, _MOST_SUGGESTED)  # It may be a title.
        choices = " or ".join(f"{each.id} (“{each.title}”)" for each in meant)
        hint = f"Did you mean {choices}?" if choices else "`fireside chats` lists them."
        raise InputError(f"{problem} the id {start_of_id!r}. {hint}")

    def chat(self, chat: str, *, even_if_deleted: bool = False) -> ChatRecord | None:
        """Return a chat's record, or `None` if it is deleted or was never saved."""
        query = "SELECT * FROM chats WHERE id = ? AND (deleted IS NULL OR ?)"
        with self._naming_damage(chat), self._database.transaction(writes=False):
            rows = self._database.rows(query, chat, even_if_deleted)
            return decode_chat(rows[0], self._parts("draft", chat)) if rows else None

    def path(self, chat: str, last: int | None, limit: int = _ALL) -> list[Node]:
        """Return up to `limit` messages that lead to `last`, oldest first."""
        # A parent is always older, so even a damaged tree cannot make this loop.
        query = f"""
            WITH RECURSIVE up(id, parent) AS (
                SELECT id, parent FROM messages WHERE id = ?
                UNION ALL
                SELECT m.id, m.parent FROM messages m JOIN up ON m.id = up.parent AND m.id < up.id
                LIMIT ?
            ) {_NODES} JOIN up ON up.id = m.id ORDER BY m.id"""
        with self._naming_damage(chat):
            nodes = self._nodes(query, last, limit)
            beyond = nodes[0].parent if nodes else last
            if beyond is not None and len(nodes) != limit:
                raise ValueError("a message is missing")
            return nodes

    def tree(self, chat: str) -> list[Node]:
        """Return the messages of every branch, parents first."""
        with self._naming_damage(chat):
            return self._nodes(f"{_NODES} WHERE m.chat = ? ORDER BY m.id", chat)

    def children(self, chat: str, parent: int | None) -> list[int]:
        query = "SELECT id FROM messages WHERE chat = ? AND parent IS ? ORDER BY id"
        return [row[0] for row in self._database.rows(query, chat, parent)]

    def has(self, message: int) -> bool:
        return bool(self._database.rows("SELECT 1 FROM messages WHERE id = ?", message))

    def kinds_of_parts(self, chats: Collection[str]) -> set[str]:
        """Return the kinds of the parts that these chats hold, in messages or in drafts."""
        query = """
            SELECT DISTINCT coalesce(m.chat, p.draft), p.kind
            FROM parts p LEFT JOIN messages m ON m.id = p.message"""
        return {kind for chat, kind in self._database.rows(query) if chat in chats}

    def leaf(self, chat: str, start: int) -> int:
        """Return the newest message that descends from `start`."""
        query = f"{_DESCENDING_FROM} SELECT max(id) FROM down"
        return int(self._database.value(query, chat, start))

    def descendants(self, chat: str, start: int) -> list[Node]:
        """Return the messages that follow `start` on any branch, parents first."""
        query = f"{_DESCENDING_FROM} {_NODES} WHERE m.id IN down AND m.id != ?2 ORDER BY m.id"
        with self._naming_damage(chat):
            return self._nodes(query, chat, start)

    def _list(self, where: str, *values: object) -> list[Listing]:
        query = f"SELECT {_LISTED} FROM chats c WHERE {where}"
        return [_listed(row) for row in self._database.rows(query, *values)]

    def _nodes(self, query: str, *values: object) -> list[Node]:
        """Read messages, with the pieces of any that is still being written."""
        with self._database.transaction(writes=False):
            nodes = {
                row["id"]: decode_node(
                    row, self._parts("message", row["id"]) if row["has_parts"] else ()
                )
                for row in self._database.rows(query, *values)
            }
            pieces = self._database.rows("SELECT * FROM pieces ORDER BY message, number")
        for message, group in itertools.groupby(pieces, lambda piece: piece["message"]):
            if node := nodes.get(message):
                own = list(group)
                node.append(*("".join(it[name] for it in own) for name in ("text", "reasoning")))
        return list(nodes.values())

    def _parts(self, owner: Literal["message", "draft"], id_: int | str) -> list[Part]:
        rows = self._database.rows(f"SELECT * FROM parts WHERE {owner} = ? ORDER BY number", id_)
        return [decode_part(row, self._blob) for row in rows]

    def _blob(self, digest: str) -> bytes:
        data = self._database.value("SELECT bytes FROM blobs WHERE hash = ?", digest)
        if not isinstance(data, bytes):
            raise ValueError("a part's bytes are missing")
        return data

    def _first_of_each_chat(
        self, query: str, expression: str, limit: int
    ) -> dict[str, sqlite3.Row]:
        found: dict[str, sqlite3.Row] = {}
        connection = self._database.connection
        with self._database.explaining(), closing(connection.execute(query, [expression])) as rows:
            for row in rows:
                found.setdefault(row["id"], row)
                if len(found) == limit:
                    break
        return found

    def _drafts_with(self, query: str) -> dict[str, sqlite3.Row]:
        """Drafts are few, and change at every key press, so they are not in the index."""
        drafts = f"""
            SELECT {_LISTED}, NULL AS message, {_DRAFT_AND_NAMES} AS draft_text
            FROM chats c WHERE deleted IS NULL
                AND (c.draft != '' OR id IN (SELECT draft FROM parts WHERE draft NOTNULL))
            ORDER BY updated DESC"""
        rows = self._database.rows(drafts)
        return {row["id"]: row for row in rows if words.has_all(row["draft_text"], query)}

    def _hit(self, row: sqlite3.Row, query: str) -> Listing:
        text = searched_text(self._database, row["message"]) or row["draft_text"]
        return _listed(row, row["message"], words.excerpt(text[:_LONGEST_SEARCHED], query))

    @contextmanager
    def _naming_damage(self, chat: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, InputError, DamagedError) as error:
            title = self._database.value("SELECT title FROM chats WHERE id = ?", chat)
            raise StorageError(
                f"The chat “{title}” is damaged and cannot be opened. It has been kept as it is."
            ) from error


def _listed(row: sqlite3.Row, message: int | None = None, excerpt: str = "") -> Listing:
    title = row["title"] or title_for(draft_of(str(row["draft"]))) or "New chat"
    place = row["folder"], bool(row["archived"]), row["deleted"]
    return Listing(row["id"], title, row["updated"], bool(row["pinned"]), message, excerpt, *place)
