"""Telling which of a chat's messages are stored already, perhaps as an earlier import read them."""

from collections import Counter, defaultdict
from collections.abc import Callable

from fireside.chats.importing.foreign import IMPORT_VERSION, Tree
from fireside.chats.importing.message import is_placeholder
from fireside.chats.records import Node

_MOST_COMPARED = 200


def is_from_first_release(tree: Tree, stored: list[Node]) -> bool:
    """Return whether no later release has imported this chat of another app's."""
    return not tree.is_ours and not any(IMPORT_VERSION in each.setup for each in stored)


def was_continued(stored: Node, node: Node) -> bool:
    """Return whether `stored` is the imported reply `node`, which a model has gone on with here."""
    is_made_here = stored.role == node.role == "assistant" and "imported_from" not in stored.setup
    holds_it = stored.text.startswith(node.text) and stored.reasoning.startswith(node.reasoning)
    return is_made_here and stored.created == node.created and holds_it


def stored_copies(tree: Tree, stored: list[Node]) -> dict[int, Node]:
    """Return the stored copy of each of the tree's messages that has one, by its id in the tree."""
    unclaimed = {each.id: each for each in stored}
    by_place: dict[tuple[int | None, str], list[Node]] = defaultdict(list)
    by_time: dict[tuple[float, str], list[Node]] = defaultdict(list)
    made_here: dict[tuple[int | None, float], list[Node]] = defaultdict(list)
    for each in stored:
        if "imported_from" not in each.setup:
            made_here[each.parent, each.created].append(each)
        by_place[each.parent, each.text].append(each)
        by_time[each.created, each.text].append(each)
    is_old = is_from_first_release(tree, stored)
    here = _Followers(stored, lambda it: it.text if is_old else it.message)
    there = _Followers(tree.nodes, lambda it: tree.released_texts[it.id] if is_old else it.message)
    copies: dict[int, Node] = {}
    # Each message's nearest stored ancestor, under which the followers of a missing one are.
    anchors: dict[int | None, int | None] = {None: None}
    for node in tree.nodes:
        anchor = anchors[node.parent]
        texts = {tree.released_texts.get(node.id, node.text)}
        # A reply that the first release missed must not take the copy of one with the same words.
        if not (is_old and node.role == "assistant"):
            texts.add(node.text)
        nearby = [each for text in texts for each in by_place[anchor, text]]
        if tree.is_ours:  # A later import may have put a message before it.
            nearby += by_time[node.created, node.text]
        fitting = [it for it in nearby if it.id in unclaimed and _holds_all_of(node, it)]
        if not (fitting or tree.is_ours):
            nearby = made_here[anchor, node.created]
            fitting = [it for it in nearby if it.id in unclaimed and was_continued(it, node)]
        fitting = [it for it in fitting if it.created == node.created] or fitting
        fitting.sort(key=lambda it: it.id)
        if len(fitting) > 1:  # Versions that read alike differ in what follows.
            wanted = there.of(node)
            fitting.sort(key=lambda it: _distance(here.of(it), wanted))
        copy = next(iter(fitting), None)
        same_id = unclaimed.get(node.id) if tree.is_ours else None
        if same_id and same_id.role == node.role and same_id.text.startswith(node.text):
            copy = same_id
        if copy:
            copies[node.id] = unclaimed.pop(copy.id)
        anchors[node.id] = copy.id if copy else anchor
    return copies


class _Followers:
    def __init__(self, nodes: list[Node], content: Callable[[Node], object]) -> None:
        self._content = content
        self._children: dict[int | None, list[Node]] = defaultdict(list)
        for each in nodes:
            self._children[each.parent].append(each)

    def of(self, node: Node) -> Counter[object]:
        """Return the contents of a message and of its nearest descendants."""
        found, level = Counter[object](), [node]
        while level and found.total() < _MOST_COMPARED:
            found.update(filter(None, map(self._content, level)))
            level = [child for each in level for child in self._children[each.id]]
        return found


def _distance(one: Counter[object], other: Counter[object]) -> int:
    return (one - other).total() + (other - one).total()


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
