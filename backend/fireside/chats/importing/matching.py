"""Telling which of a chat's messages are stored already, perhaps as an earlier import read them."""

from collections import defaultdict

from fireside.chats.importing.foreign import Tree
from fireside.chats.importing.message import is_placeholder
from fireside.chats.records import Node


def stored_copies(tree: Tree, stored: list[Node]) -> dict[int, Node]:
    """Return the stored copy of each of the tree's messages that has one, by its id in the tree."""
    unclaimed = {each.id: each for each in stored}
    by_place: dict[tuple[int | None, str], list[Node]] = defaultdict(list)
    by_time: dict[tuple[float, str], list[Node]] = defaultdict(list)
    for each in stored:
        by_place[each.parent, each.text].append(each)
        by_time[each.created, each.text].append(each)
    copies: dict[int, Node] = {}
    # Each message's nearest stored ancestor, under which the followers of a missing one are.
    anchors: dict[int | None, int | None] = {None: None}
    for node in tree.nodes:
        anchor = anchors[node.parent]
        texts = (node.text, tree.released_texts.get(node.id, node.text))
        nearby = [each for text in texts for each in by_place[anchor, text]]
        if tree.is_ours:  # A later import may have put a message before it.
            nearby += by_time[node.created, node.text]
        fitting = [it for it in nearby if it.id in unclaimed and _holds_all_of(node, it)]
        copy = min(fitting, key=lambda it: it.created != node.created, default=None)
        same_id = unclaimed.get(node.id) if tree.is_ours else None
        if same_id and same_id.role == node.role and same_id.text.startswith(node.text):
            copy = same_id
        if copy:
            copies[node.id] = unclaimed.pop(copy.id)
        anchors[node.id] = copy.id if copy else anchor
    return copies


def _holds_all_of(node: Node, stored: Node) -> bool:
    """Return whether `node` can take the place of a message with its text, and lose nothing."""
    files = node.message.documents
    unread = {each.name for each in files if is_placeholder(each)}
    has_files = all(
        each in files or each.name in unread or is_placeholder(each)
        for each in stored.message.documents
    )
    has_reasoning = node.reasoning == stored.reasoning or all(
        line.strip() in node.reasoning for line in stored.reasoning.splitlines()
    )
    return node.role == stored.role and has_files and has_reasoning
