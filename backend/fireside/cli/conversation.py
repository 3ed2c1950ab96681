"""The chat of a `fireside run`: in memory, and once it is saved, in the window's database too."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from fireside.chats.chat_setup import ChatSetup
from fireside.chats.database import checkpoint, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node, title_for
from fireside.chats.store import Change, Store
from fireside.chats.writer import ChatWriter
from fireside.cli.chats import reading_chats
from fireside.values.errors import StorageError
from fireside.values.messages import Message


class Conversation:
    """A chat's set-up, and `nodes`, the branch that the next reply follows.

    In a saved chat, each change is written before it is shown. It writes only what it has changed
    itself, and never the draft, so a window can have the same chat open.
    """

    def __init__(self, setup: ChatSetup) -> None:
        self.record = ChatRecord()
        self.nodes: list[Node] = []
        self._tree: list[Node] = []
        """Until it is saved: the messages of every branch, as a retried reply stays a version."""
        self._store: Store | None = None
        self._is_stored = self._is_closed = False
        self.set_up(setup)

    @classmethod
    def open(cls, start_of_id: str) -> Self:
        """Read a saved chat. Nothing is written to it until `save`."""
        conversation = cls(ChatSetup())
        with reading_chats() as reader:
            conversation._read(reader, reader.find(start_of_id))
        return conversation

    @property
    def is_saved(self) -> bool:
        return self._store is not None

    @property
    def saved_id(self) -> str:
        """The chat's id if all of it is in the database, or else nothing."""
        return self.record.id if self._store and self._is_stored and not self.error else ""

    @property
    def cache_name(self) -> str:
        """What its states in the prompt cache are deleted by, which needs a saved chat."""
        return self.record.id if self.is_saved else ""

    @property
    def saved_notice(self) -> str:
        return f"The chat is saved. To go on with it, use --chat {self.saved_id}"

    @property
    def error(self) -> StorageError | None:
        """Why the latest changes wait in memory, if they do."""
        return self._store.error if self._store else None

    @property
    def last(self) -> Node | None:
        return self.nodes[-1] if self.nodes else None

    @property
    def is_unanswered(self) -> bool:
        return bool(self.last and self.last.role == "user")

    def save(self) -> None:
        """Write all that there is so far, and from now on each change. It needs a message first."""
        if self._store:
            self._store.flush()
            return
        store = Store(database_path())
        if store.error:
            store.close()
            raise store.error
        self._store, tree, self._tree = store, self._tree, []
        if tree:
            self._write_added(tree)

    def catch_up(self) -> list[Node]:
        """Take over what a window has done to the chat meanwhile. Return the new messages."""
        if not (self._store and self.saved_id):
            return []
        known = {node.id for node in self.nodes}
        self._read(self._store.reader, self.record.id)
        return [node for node in self.nodes if node.id not in known]

    def set_up(self, setup: ChatSetup) -> None:
        """Change the set-up, and store it."""
        self.setup = setup
        record = self.record
        before = record.system, record.setup
        setup.with_sampling({}).write_to(record)  # In the form that JSON can hold.
        system, stored = record.system, record.setup
        if self._is_stored and (system, stored) != before:
            self._write(
                lambda writer: writer.set_system(record.id, system),
                lambda writer: writer.set_setup(record.id, stored),
            )

    def rename(self, title: str) -> None:
        self.record.title = title
        if self._is_stored:
            self._write(lambda writer: writer.rename(self.record.id, title))

    def add(self, *nodes: Node) -> None:
        """Append messages to the branch."""
        for node in nodes:
            node.parent = self.last.id if self.last else None
            node.id = max(node.id, (node.parent or 0) + 1)  # Even if the clock was put back.
            self.nodes.append(node)
        if not self._store:
            self._tree += nodes
        elif nodes:
            self._write_added(nodes)

    def grow(self, node: Node, text: str, reasoning: str) -> None:
        """Add a piece to a reply."""
        self._write(lambda writer: writer.append(node.id, text, reasoning))
        node.append(text, reasoning)

    def update(self, node: Node) -> None:
        """Store how a reply ended, with its calls, or the result that a tool gave."""
        self._write(lambda writer: writer.update(self.record.id, node))
        if self._store:
            self._store.flush()
            with suppress(StorageError):  # The log only stays longer.
                checkpoint(self._store.path)

    def sync(self) -> None:
        """If it is saved, wait until it is on the disk itself, or raise a `StorageError`."""
        if self._store:
            self._store.sync()

    def messages(self) -> list[Message]:
        """Return the messages for a prompt: all but the replies in which a model said nothing."""
        return [
            it.message
            for it in self.nodes
            if it.text or it.reasoning or it.message.tool_calls or not it.setup
        ]

    def close(self) -> None:
        """Raises `StorageError` if something could not be saved, even now."""
        if (store := self._store) and not self._is_closed:
            self._is_closed = True
            if store.has_unsaved:
                store.flush()
            store.close()
            if store.has_unsaved:
                raise StorageError(f"The end of the chat was not saved. {store.error}")

    def _read(self, reader: ChatReader, chat: str) -> None:
        if record := reader.chat(chat):  # One that a window has deleted returns with a message.
            self.nodes = reader.path(chat, record.head)
            self.record, self.setup = record, ChatSetup.of_chat(record, self.nodes)
            self._is_stored = True

    def _write_added(self, nodes: Sequence[Node]) -> None:
        def add(writer: ChatWriter) -> None:
            for node in added:
                writer.add(record, node, shown)
            writer.set_head(record.id, head)
            if title:
                writer.rename(record.id, title, is_provisional=True)

        # Copies, since a write that has failed is tried again after these have changed.
        record, added = dataclasses.replace(self.record), list(map(dataclasses.replace, nodes))
        shown = [each for each in self.nodes if each.id < nodes[0].id]
        head = self.last.id if self.last else None
        title = "" if record.title else title_for((self.nodes or nodes)[0].message)
        self.record.title, self._is_stored = record.title or title, True
        self._write(add)

    def _write(self, *changes: Change) -> None:
        if self._store:
            self._store.save(changes)
