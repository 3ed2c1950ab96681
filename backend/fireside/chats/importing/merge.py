"""Saving a tree so that only what is missing is added, and the user's own changes stay."""

import secrets
from collections import defaultdict
from dataclasses import replace

from fireside.chats.database import Database
from fireside.chats.importing import mending
from fireside.chats.importing.foreign import Tree
from fireside.chats.importing.matching import (
    adds_pictures,
    is_flattened,
    is_from_first_release,
    stored_copies,
    was_continued,
)
from fireside.chats.importing.message import is_placeholder
from fireside.chats.importing.report import Outcome
from fireside.chats.importing.tool_use import Result, result_message
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node
from fireside.chats.writer import ChatWriter
from fireside.values.messages import Message, amended
from fireside.values.parts import Document
from fireside.values.text import well_formed
from fireside.values.tool_history import waiting_calls


def merge(database: Database, tree: Tree) -> Outcome:
    """Add a chat, or what its stored copy lacks, in one transaction."""
    reader, writer, record = ChatReader(database), ChatWriter(database), tree.record
    with database.transaction():
        was_listed = reader.chat(record.id) is not None
        writer.set_deleted(record.id, False)
        stored = reader.chat(record.id)
        if stored is None:
            writer.ensure(record)
        messages = _Messages(database, tree)
        messages.save()
        if stored is None:
            writer.add_tree(replace(record, head=messages.ids[record.head]), [])
            messages.close_calls()
            return "new"
        if messages.added:
            _move_head(database, record, messages)
            messages.close_calls()
        is_mended = messages.are_from_first_release and _mend_record(database, tree, stored)
    if not was_listed:
        return "restored"
    return "grown" if messages.added else "mended" if is_mended or messages.mended else "known"


class _Messages:
    """Joins the messages of a tree with those that are stored for its chat."""

    def __init__(self, database: Database, tree: Tree) -> None:
        self._database, self._tree, self._chat = database, tree, tree.record.id
        self._reader, self._writer = ChatReader(database), ChatWriter(database)
        self._stored = self._reader.tree(self._chat)
        self._copies = stored_copies(tree, self._stored)
        self.are_from_first_release = is_from_first_release(tree, self._stored)
        self.ids: dict[int | None, int | None] = {None: None}
        """The id that each of the tree's messages has here."""
        self.added: dict[int, Node] = {}
        self.mended = 0
        self._new_replies: dict[int | None, list[int]] = defaultdict(list)
        self._showing: set[int | None] = set()
        self._split: dict[int | None, int] = {}
        """For each stored reply that was split into its steps, the id of the last."""

    def save(self) -> None:
        nodes = {each.id: each for each in self._tree.nodes}
        for node in self._tree.nodes:
            if node.id in self.ids:
                continue
            parent, copy = self.ids[node.parent], self._copies.get(node.id)
            if copy and is_flattened(self._tree, node, copy):
                later = self._tree.flattened[node.id].later_steps
                self._split_up(copy, [node, *(nodes[each] for each in later)], parent)
            elif copy:
                self.ids[node.id] = self._mend(copy, node, parent)
            else:
                new = replace(node, id=self._free_id(node.id, parent), parent=parent)
                self._writer.add_nodes(self._chat, [new])
                self.ids[node.id], self.added[new.id] = new.id, new
                if new.role != "user":
                    self._new_replies[parent].append(new.id)
        if (self.added or self._split) and self._stored:
            self._showing = {self.ids[self._tree.record.head]}
            for node in reversed(self._tree.nodes):
                if self.ids[node.id] in self._showing:
                    self._showing.add(self.ids[node.parent])
            self._place_own_messages()

    def end_of_reply(self, message: int | None) -> int | None:
        """Return the end of the reply that was added after a message, or else that message."""
        while replies := self._new_replies.get(message):
            message = next((each for each in replies if each in self._showing), replies[-1])
        return message

    def close_calls(self) -> None:
        """Give a result to each added call that ends a branch, so that none waits for approval."""
        if not any(each.message.tool_calls for each in self.added.values()):
            return
        record = self._reader.chat(self._chat)
        head = record.head if record else None
        ends = {it for it in self.added if it == head or not self._reader.children(self._chat, it)}
        for end in ends:
            last, path = end, self._reader.path(self._chat, end)
            for call in waiting_calls([each.message for each in path]):
                node = Node(result_message(call, Result(None)), created=path[-1].created)
                node.id, node.parent = self._free_id(0, last), last
                self._writer.add_nodes(self._chat, [node])
                last = node.id
            if end == head:
                self._writer.set_head(self._chat, last)

    def _split_up(self, copy: Node, steps: list[Node], parent: int | None) -> None:
        """Put a reply's steps in the place of the one message that an earlier import made of it."""
        first, whole = steps[0], self._tree.flattened[steps[0].id].node
        if was_continued(copy, whole):
            self.ids |= dict.fromkeys((it.id for it in steps), self._mend(copy, whole, parent))
            return
        message = amended(first.message, pinned=copy.pinned)
        placed = self._under(replace(first, id=copy.id, message=message), parent)
        mending.rewrite(self._database, self._chat, copy.id, placed)
        last = self.ids[first.id] = placed.id
        for step in steps[1:]:
            new = replace(step, id=self._free_id(0, last), parent=last)
            self._writer.add_nodes(self._chat, [new])
            last = self.ids[step.id] = new.id
        mending.move_head(self._database, self._chat, placed.id, last)
        self._split[placed.id] = last
        self.mended += 1

    def _mend(self, copy: Node, node: Node, parent: int | None) -> int:
        """Give a stored message what it lacks, and its place after one that was missing."""
        mended = copy
        if not (self._tree.is_ours or was_continued(copy, node)):
            mended = replace(
                copy,
                message=_completed(copy.message, node.message),
                setup=node.setup if "imported_from" in copy.setup else copy.setup,
                reasoning_seconds=node.reasoning_seconds or copy.reasoning_seconds,
            )
        elif self._tree.is_ours and adds_pictures(node, copy):
            mended = replace(copy, message=amended(node.message, pinned=copy.pinned))
        self.mended += mended.message != copy.message
        # Read anew, since the parent's id may have changed.
        stored_parent = self._parent_of(copy.id)
        moves = parent in self.added or not self._tree.is_ours
        mended = self._under(mended, parent if moves else stored_parent)
        if vars(mended) != vars(copy) | {"parent": stored_parent}:
            mending.rewrite(self._database, self._chat, copy.id, mended)
        return mended.id

    def _place_own_messages(self) -> None:
        """Move what the user asked after a question that lacked its reply to after that reply."""
        imported = {each.id for each in self._copies.values()}
        roles = {each.id: each.role for each in self._stored}
        for own in (each for each in self._stored if each.id not in imported):
            parent = stored_parent = self._parent_of(own.id)
            if own.role == "user" and own.parent and roles.get(own.parent) == "user":
                parent = self.end_of_reply(parent)
            parent = self._split.get(parent, parent)
            placed = self._under(own, parent)
            if (placed.id, parent) != (own.id, stored_parent):
                mending.rewrite(self._database, self._chat, own.id, placed)

    def _under(self, node: Node, parent: int | None) -> Node:
        """Return a node with that parent. Its id must be the larger of the two."""
        is_in_order = node.id > (parent or 0)
        return replace(node, parent=parent, id=node.id if is_in_order else self._free_id(0, parent))

    def _free_id(self, wanted: int, parent: int | None) -> int:
        free = max(wanted, (parent or 0) + 1)
        while self._reader.has(free):
            free += 1 + secrets.randbelow(1 << 16)
        return free

    def _parent_of(self, message: int) -> int | None:
        query = "SELECT parent FROM messages WHERE id = ?"
        parent: int | None = self._database.value(query, message)
        return parent


def _completed(stored: Message, read: Message) -> Message:
    """Return a message as it is read now, with any file of which only the name is found now."""
    if not set(stored.images) <= set(read.images):  # This copy of the export lacks their files.
        return stored
    kept = {each.name: each for each in stored.documents if not is_placeholder(each)}
    parts = [
        kept.get(it.name, it) if isinstance(it, Document) and is_placeholder(it) else it
        for it in read.parts
    ]
    return amended(stored, content=read.content, reasoning=read.reasoning, parts=parts)


def _move_head(database: Database, record: ChatRecord, messages: _Messages) -> None:
    """Show the branch of whichever copy of the chat was used last."""
    stored, writer = ChatReader(database).chat(record.id), ChatWriter(database)
    if stored and record.updated < stored.updated:
        writer.set_head(record.id, messages.end_of_reply(stored.head))
    else:
        writer.adopt_head(replace(record, head=messages.ids[record.head]))


def _mend_record(database: Database, tree: Tree, stored: ChatRecord) -> bool:
    """Fill in what the first release did not read. Return whether anything changed."""
    writer, record, is_changed = ChatWriter(database), tree.record, False
    system = well_formed(record.system)
    if stored.system in ("", tree.released_system) and system not in ("", stored.system):
        writer.set_system(record.id, system)
        is_changed = True
    if stored.draft.is_blank and not record.draft.is_blank:
        writer.set_draft(stored, record.draft, stored.draft)
        is_changed = True
    is_in_use = stored.updated > record.updated
    placed = replace(
        stored,
        pinned=stored.pinned or record.pinned,
        folder=stored.folder or record.folder,
        archived=stored.archived or (record.archived and not is_in_use),
    )
    writer.filing.pin([placed.id], placed.pinned)
    writer.filing.move([placed.id], placed.folder)
    writer.filing.archive([placed.id], placed.archived)
    return is_changed or vars(placed) != vars(stored)
