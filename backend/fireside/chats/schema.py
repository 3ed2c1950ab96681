"""The database's versions. A migration is only ever added, never changed."""

MIGRATIONS = (
    """
    CREATE TABLE chats (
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
    );
    CREATE TABLE draft_files (chat TEXT PRIMARY KEY, attachments TEXT NOT NULL);
    CREATE INDEX chats_in_order ON chats (pinned, updated) WHERE deleted IS NULL;
    CREATE INDEX chats_deleted ON chats (deleted) WHERE deleted IS NOT NULL;
    CREATE TABLE messages (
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
    );
    CREATE INDEX messages_by_parent ON messages (chat, parent);
    CREATE TABLE setups (
        chat TEXT NOT NULL, hash TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (chat, hash)
    );
    CREATE TABLE pieces (
        number INTEGER PRIMARY KEY,
        message INTEGER NOT NULL,
        text TEXT NOT NULL,
        reasoning TEXT NOT NULL
    );
    CREATE VIRTUAL TABLE search USING fts5(
        words,
        tokenize = "unicode61 remove_diacritics 0 categories 'L* N* M* Co So' tokenchars '+#'",
        prefix = '2 3'
    );
    """,
)
