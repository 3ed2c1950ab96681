"""The SQLite database of one collection or attachment: its files, passages, terms and vectors."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from fireside.documents.passages import Span
from fireside.documents.terms import TOKENIZER, indexed
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.sources import Passage
from fireside.values.text import well_formed

VERSION = 1
"""Raise it when the tables, the splitting or the terms change. Older indexes are then rebuilt."""
_BUSY_SECONDS = 5
_PASSAGES_AT_ONCE = 500
_SCHEMA = f"""
    CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    INSERT INTO facts VALUES ('revision', random() / 2);
    CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp TEXT, problem TEXT);
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY, file INTEGER, length INTEGER, digest INTEGER,
        gap TEXT, body TEXT, page INTEGER, heading TEXT, table_header TEXT
    );
    CREATE INDEX passages_by_file ON passages (file, id, length, digest);
    CREATE VIRTUAL TABLE words USING fts5(text, content='', columnsize=0, tokenize="{TOKENIZER}");
    -- Merging less often than by default keeps the time of indexing in step with the size.
    INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 32);
    CREATE VIRTUAL TABLE occurrences USING fts5vocab(words, instance);
    CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, digest INTEGER UNIQUE, vector BLOB);
    PRAGMA user_version = {VERSION}
"""
SPAN_COLUMNS = ", ".join(Span._fields)

Integers = NDArray[np.int64]


class Store:
    """One connection, for one thread at a time. It raises SQLite's own errors."""

    def __init__(self, path: Path | None) -> None:
        """Open a file that exists, so as never to bring back a deleted one. `None` is memory."""
        address = f"{path.absolute().as_uri()}?mode=rw" if path else ":memory:"
        self.connection = sqlite3.connect(
            address, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )

    def close(self) -> None:
        self.connection.close()

    def create_tables(self) -> None:
        self.connection.executescript(f"BEGIN; {_SCHEMA}; COMMIT; PRAGMA journal_mode = WAL")

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """Return the first column of the first row, or `None`."""
        return next((row[0] for row in self.rows(query, *values)), None)

    def fact(self, name: str) -> Any:
        return self.value("SELECT value FROM facts WHERE name = ?", name)

    def set_fact(self, name: str, value: object) -> None:
        self.rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, value)

    @contextmanager
    def writing(self, cancel: Cancel) -> Iterator[None]:
        """A transaction. It waits for any other writer, who may be adding a very long file."""
        while not self.connection.in_transaction:
            raise_if_set(cancel)
            try:
                self.rows("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
        with self.connection:
            yield

    def add_file(
        self, path: str, stamp: str, spans: Iterable[Span], cancel: Cancel, problem: str = ""
    ) -> None:
        """Add a file with its passages, or with the reason why it has none."""
        insert = "INSERT INTO files (path, stamp, problem) VALUES (?, ?, ?)"
        values = (os.fsencode(path), stamp, well_formed(problem))
        file = self.connection.execute(insert, values).lastrowid
        first = self.value("SELECT coalesce(max(id), 0) + 1 FROM passages")
        numbered = enumerate(spans, first)
        while batch := list(islice(numbered, _PASSAGES_AT_ONCE)):
            raise_if_set(cancel)
            self.connection.executemany(
                "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [(number, file, len(span.text), _digest(span), *span) for number, span in batch],
            )
            self.connection.executemany(
                "INSERT INTO words (rowid, text) VALUES (?, ?)",
                [(number, _words(path, span)) for number, span in batch],
            )
        self._count_change()

    def delete_file(self, path: str, cancel: Cancel) -> None:
        """Delete a file and its passages. Their vectors stay, in case the text turns up again."""
        file = self.value("SELECT id FROM files WHERE path = ?", os.fsencode(path))
        if file is None:
            return
        raise_if_set(cancel)
        passages = f"SELECT id, {SPAN_COLUMNS} FROM passages WHERE file = ? ORDER BY id"
        self.connection.executemany(
            "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)",
            (
                (number, _words(path, Span(*span)))
                for number, *span in self.connection.execute(passages, (file,))
            ),
        )
        self.rows("DELETE FROM passages WHERE file = ?", file)
        self.rows("DELETE FROM files WHERE id = ?", file)
        self._count_change()

    def erase_deleted_terms(self) -> None:
        """FTS5 only marks terms as deleted. They leave the disk when its segments are merged."""
        self.rows("INSERT INTO words (words) VALUES ('optimize')")

    def columns(self, names: str, source: str, *values: object) -> list[Integers]:
        """Return columns of integers. Passing each as one string is much faster than row by row."""
        joined = ", ".join(f"group_concat({name})" for name in names.split())
        [texts] = self.rows(f"SELECT {joined} FROM {source}", *values)
        return [np.fromstring(text or "", np.int64, sep=",") for text in texts]

    def occurrences(self, term: str) -> Integers:
        """Return the id of a passage for each time that the term occurs in it."""
        return self.columns("doc", "occurrences WHERE term = ?", term)[0]

    def passage(self, number: int) -> Passage:
        """Return a passage, with its neighbours in the file as its surroundings."""
        file = self.value("SELECT file FROM passages WHERE id = ?", number)
        nearby = f"SELECT id, {SPAN_COLUMNS} FROM passages WHERE file = ? AND id BETWEEN ? AND ?"
        spans = {at: Span(*span) for at, *span in self.rows(nearby, file, number - 1, number + 1)}
        before, span, after = spans.get(number - 1), spans[number], spans.get(number + 1)
        return Passage(
            file=os.fsdecode(self.value("SELECT path FROM files WHERE id = ?", file)),
            text=span.text,
            page=span.page,
            heading=span.heading,
            before=before.body + span.gap if before else "",
            after=after.gap + after.body if after else "",
        )

    def _count_change(self) -> None:
        self.rows("UPDATE facts SET value = value + 1 WHERE name = 'revision'")


def with_heading(span: Span) -> str:
    """Return the text that stands for a passage in a search."""
    is_opening = not span.heading or span.body.startswith("#")
    return span.text if is_opening else f"{span.heading}\n{span.text}"


def _digest(span: Span) -> int:
    """Vectors are stored by this, so text that has only moved is not embedded again."""
    return xxhash.xxh3_64_intdigest(with_heading(span).encode()) >> 1


def _words(path: str, span: Span) -> str:
    return indexed(f"{well_formed(path).rsplit('.', 1)[0]}\n{with_heading(span)}")
