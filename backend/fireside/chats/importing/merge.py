"""Saving a tree so that only what is new is added."""

import dataclasses
import secrets
from collections import defaultdict

from fireside.chats.database import Database
from fireside.chats.importing.foreign import Tree
from fireside.chats.importing.report import Outcome
from fireside.chats.reader import ChatReader
from fireside.chats.records import Node
from fireside.chats.writer import ChatWriter


def merge(database: Database, tree: Tree) -> Outcome:
    """Add a chat, or its new messages, in one transaction. Local changes to it are kept."""
    reader, writer, record = ChatReader(database), ChatWriter(database), tree.record
    with database.transaction():
        was_there = reader.chat(record.id) is not None
        writer.set_deleted(record.id, False)
        stored = reader.chat(record.id)
        ids, fresh = _place(tree, reader.tree(record.id), reader)
        if stored is None:
            writer.add_tree(dataclasses.replace(record, head=ids[record.head]), fresh)
        elif fresh:
            writer.add_nodes(record.id, fresh)
            _reattach_followers(writer, tree, ids, {each.id for each in fresh})
            if record.updated >= stored.updated:
                writer.adopt_head(dataclasses.replace(record, head=ids[record.head]))
    return "new" if not was_there else "grown" if fresh else "known"


def _place(
    tree: Tree, stored: list[Node], reader: ChatReader
) -> tuple[dict[int | None, int | None], list[Node]]:
    """Return the id that each message has here, and the messages that are new."""
    by_id = {each.id: each for each in stored if tree.is_ours}
    by_content: dict[object, list[int]] = defaultdict(list)
    for each in reversed(stored):
        by_content[each.parent, _content(each)].append(each.id)
    ids: dict[int | None, int | None] = {None: None}
    # Each message's nearest stored ancestor, which adopts the children of one deleted here.
    anchors: dict[int | None, int | None] = {None: None}
    fresh: dict[int, Node] = {}
    for node in tree.nodes:
        same_id, same_content = by_id.get(node.id), by_content[anchors[node.parent], _content(node)]
        if same_id and same_id.role == node.role and same_id.text.startswith(node.text):
            ids[node.id] = anchors[node.id] = same_id.id
        elif same_content:
            ids[node.id] = anchors[node.id] = same_content.pop()
        else:
            free = max(node.id, (ids[node.parent] or 0) + 1)
            while free in fresh or reader.has(free):
                free += 1 + secrets.randbelow(1 << 16)
            fresh[free] = dataclasses.replace(node, id=free, parent=ids[node.parent])
            ids[node.id], anchors[node.id] = free, anchors[node.parent]
    return ids, list(fresh.values())


def _reattach_followers(
    writer: ChatWriter, tree: Tree, ids: dict[int | None, int | None], fresh: set[int]
) -> None:
    """Put a message that was deleted here back in its place."""
    for node in tree.nodes:
        child, parent = ids[node.id], ids[node.parent]
        if child and parent and parent in fresh and child not in fresh and parent < child:
            writer.set_parent(child, parent)


def _content(node: Node) -> tuple[object, ...]:
    return node.role, node.text, node.reasoning
