"""The database's tables, as a series of migrations. One is only ever added, never changed.

A migration runs inside the caller's transaction, and uses no code from outside this module,
since that code follows the newest version.
"""

import hashlib
import json
import sqlite3

_VERSION_1 = (
    """CREATE TABLE chats (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        title TEXT NOT NULL,
        created REAL NOT NULL,
        updated REAL NOT NULL,
        pinned INTEGER NOT NULL,
        head INTEGER,
        deleted REAL,
        system TEXT NOT NULL,
        draft TEXT NOT NULL DEFAULT ''
    )""",
    "CREATE TABLE draft_files (chat TEXT PRIMARY KEY, attachments TEXT NOT NULL)",
    "CREATE INDEX chats_in_order ON chats (pinned, updated) WHERE deleted IS NULL",
    "CREATE INDEX chats_deleted ON chats (deleted) WHERE deleted IS NOT NULL",
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY,
        chat TEXT NOT NULL,
        parent INTEGER,
        role TEXT NOT NULL,
        created REAL NOT NULL,
        pinned INTEGER NOT NULL,
        setup TEXT,
        outcome TEXT,
        reasoning_seconds REAL NOT NULL,
        text TEXT NOT NULL,
        reasoning TEXT NOT NULL,
        attachments TEXT NOT NULL
    )""",
    "CREATE INDEX messages_by_parent ON messages (chat, parent)",
    """CREATE TABLE setups (
        chat TEXT NOT NULL, hash TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (chat, hash)
    )""",
    """CREATE TABLE pieces (
        number INTEGER PRIMARY KEY,
        message INTEGER NOT NULL,
        text TEXT NOT NULL,
        reasoning TEXT NOT NULL
    )""",
    """CREATE VIRTUAL TABLE search USING fts5(
        words,
        tokenize = "unicode61 remove_diacritics 0 categories 'L* N* M* Co So' tokenchars '+#'",
        prefix = '2 3'
    )""",
)
_VERSION_2 = (
    "CREATE TABLE blobs (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL)",
    # A part belongs to a message, or to the draft of a chat. `number` gives the order.
    """CREATE TABLE parts (
        number INTEGER PRIMARY KEY,
        message INTEGER,
        draft TEXT,
        kind TEXT NOT NULL,
        fields TEXT NOT NULL,
        blob TEXT,
        CHECK ((message IS NULL) != (draft IS NULL))
    )""",
    "CREATE INDEX parts_by_message ON parts (message) WHERE message IS NOT NULL",
    "CREATE INDEX parts_by_draft ON parts (draft) WHERE draft IS NOT NULL",
    "CREATE INDEX parts_by_blob ON parts (blob) WHERE blob IS NOT NULL",
    """CREATE TRIGGER delete_parts_of_message AFTER DELETE ON messages BEGIN
        DELETE FROM parts WHERE message = old.id;
    END""",
    """CREATE TRIGGER delete_parts_of_draft AFTER DELETE ON chats BEGIN
        DELETE FROM parts WHERE draft = old.id;
    END""",
    """CREATE TRIGGER delete_unused_blob AFTER DELETE ON parts BEGIN
        DELETE FROM blobs
        WHERE hash = old.blob AND NOT EXISTS (SELECT 1 FROM parts WHERE blob = old.blob);
    END""",
)
_VERSION_3 = (
    "ALTER TABLE chats ADD COLUMN setup TEXT NOT NULL DEFAULT '{}'",
    "ALTER TABLE chats ADD COLUMN folder TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE chats ADD COLUMN archived INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE chats ADD COLUMN has_provisional_title INTEGER NOT NULL DEFAULT 0",
    """CREATE INDEX chats_by_place ON chats (archived, folder, pinned, updated, deleted)
        WHERE deleted IS NULL""",
    "CREATE INDEX chats_archived ON chats (updated) WHERE archived AND deleted IS NULL",
    "CREATE INDEX chats_to_title ON chats (updated) WHERE has_provisional_title",
    # A folder has a row of its own, so that it can be empty. Naming it in a chat makes that row.
    "CREATE TABLE folders (name TEXT PRIMARY KEY, is_expanded INTEGER NOT NULL DEFAULT 0)",
    """CREATE TRIGGER add_folder_of_new_chat AFTER INSERT ON chats WHEN new.folder != '' BEGIN
        INSERT OR IGNORE INTO folders (name) VALUES (new.folder);
    END""",
    """CREATE TRIGGER add_folder_of_moved_chat AFTER UPDATE OF folder ON chats
    WHEN new.folder != '' BEGIN
        INSERT OR IGNORE INTO folders (name) VALUES (new.folder);
    END""",
)
_VERSION_5 = (
    "ALTER TABLE chats ADD COLUMN shows_confidence INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE probabilities (message INTEGER PRIMARY KEY, packed BLOB NOT NULL)",
    """CREATE TRIGGER delete_probabilities_of_message AFTER DELETE ON messages BEGIN
        DELETE FROM probabilities WHERE message = old.id;
    END""",
)


def _create_tables(connection: sqlite3.Connection) -> None:
    for statement in _VERSION_1:
        connection.execute(statement)


def _move_attachments_to_parts(connection: sqlite3.Connection) -> None:
    for statement in _VERSION_2:
        connection.execute(statement)
    # Read as bytes, so that one message with invalid UTF-8 cannot stop the others.
    owners = """
        SELECT id, NULL, CAST(attachments AS BLOB) FROM messages WHERE attachments != '[]'
        UNION ALL
        SELECT NULL, chat, CAST(attachments AS BLOB) FROM draft_files
        WHERE attachments NOT IN ('', '[]') AND chat IN (SELECT id FROM chats)"""
    for message, draft, attachments in connection.execute(owners):
        for kind, fields, data in _parts_in(attachments):
            digest = hashlib.sha256(data).hexdigest()
            connection.execute(
                "INSERT OR IGNORE INTO blobs (hash, bytes) VALUES (?, ?)", (digest, data)
            )
            connection.execute(
                "INSERT INTO parts (message, draft, kind, fields, blob) VALUES (?, ?, ?, ?, ?)",
                (message, draft, kind, json.dumps(fields), digest),
            )
    connection.execute("DROP TABLE draft_files")
    connection.execute("ALTER TABLE messages DROP COLUMN attachments")


def _parts_in(attachments: bytes) -> list[tuple[str, dict[str, str], bytes]]:
    """Return the kind, fields and bytes of each attachment. Unreadable JSON is kept as it is."""
    try:
        return [
            ("document", {"name": it["name"], "note": it.get("note", "")}, it["text"].encode())
            for it in json.loads(attachments)
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return [("damaged", {}, attachments)]


def _add_setups_and_folders(connection: sqlite3.Connection) -> None:
    for statement in _VERSION_3:
        connection.execute(statement)


def _admit_tool_calls(_connection: sqlite3.Connection) -> None:
    """No table changes. But to an older Fireside, a chat with calls would look damaged."""


def _add_probabilities(connection: sqlite3.Connection) -> None:
    """This version also admits pictures. To an older Fireside, a chat with one looks damaged."""
    for statement in _VERSION_5:
        connection.execute(statement)


MIGRATIONS = (
    _create_tables,
    _move_attachments_to_parts,
    _add_setups_and_folders,
    _admit_tool_calls,
    _add_probabilities,
)
"""The migration at index N takes a database from version N to N + 1."""
