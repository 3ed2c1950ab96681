"""Telling which of a chat's messages are stored already, perhaps as an earlier import read them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable

from fireside.chats.importing.foreign import IMPORT_VERSION, WITH_CALLS, Tree
from fireside.chats.importing.message import LEFT_OUT_NOTE, is_placeholder
from fireside.chats.importing.pictures import INLINE
from fireside.chats.records import Node

_MOST_COMPARED = 200
_TOOL_HEADING = re.compile(r"^\[Tool (call|result)", re.MULTILINE)


def is_from_first_release(tree: Tree, stored: list[Node]) -> bool:
    """Return whether no later release has imported this chat of another app's."""
    return not tree.is_ours and not any(IMPORT_VERSION in each.setup for each in stored)


def was_continued(stored: Node, node: Node) -> bool:
    """Return whether `stored` is the imported reply `node`, which a model has gone on with here."""
    is_made_here = stored.role == node.role == "assistant" and "imported_from" not in stored.setup
    if not is_made_here or stored.created != node.created:
        return False
    return _words(stored.text).startswith(_words(node.text)) and _has_lines_of(node, stored)


def adds_pictures(node: Node, stored: Node) -> bool:
    """Return whether `node` is a stored message, with pictures that an import had left out."""
    has_more = set(stored.message.images) < set(node.message.images)
    return has_more and _words(node.text) == _words(stored.text)


def is_flattened(tree: Tree, node: Node, copy: Node) -> bool:
    """Return whether the copy of a reply's first step is an earlier import of the whole reply."""
    whole = tree.flattened.get(node.id)
    return whole is not None and (_is_from_before_calls(copy) or was_continued(copy, whole.node))


def stored_copies(tree: Tree, stored: list[Node]) -> dict[int, Node]:
    """Return the stored copy of each of the tree's messages that has one, by its id in the tree."""
    unclaimed = _Unclaimed(tree, stored)
    copies: dict[int, Node] = {}
    # Each message's nearest stored ancestor, under which the followers of a missing one are.
    anchors: dict[int | None, int | None] = {None: None}
    within_a_copy: set[int] = set()
    for node in tree.nodes:
        anchor = anchors[node.id] = anchors[node.parent]
        if node.id not in within_a_copy and (copy := unclaimed.take_copy(node, anchor)):
            copies[node.id], anchors[node.id] = copy, copy.id
            if is_flattened(tree, node, copy):
                within_a_copy.update(tree.flattened[node.id].later_steps)
    return copies


class _Unclaimed:
    """The stored messages that have not yet been found to be a copy."""

    def __init__(self, tree: Tree, stored: list[Node]) -> None:
        self._tree = tree
        self._left = {each.id: each for each in stored}
        self._by_place: dict[tuple[int | None, str], list[Node]] = defaultdict(list)
        self._by_time: dict[tuple[float, str], list[Node]] = defaultdict(list)
        self._with_pictures: dict[tuple[int | None, str], list[Node]] = defaultdict(list)
        self._made_here: dict[tuple[int | None, float], list[Node]] = defaultdict(list)
        self._from_before_calls: dict[tuple[int | None, str], list[Node]] = defaultdict(list)
        self._steps_by_time: dict[float, list[Node]] = defaultdict(list)
        for each in stored:
            if each.message.tool_calls or each.message.result:
                self._steps_by_time[each.created].append(each)
            self._by_place[each.parent, each.text].append(each)
            self._by_time[each.created, each.text].append(each)
            if _has_or_names_pictures(each):
                self._with_pictures[each.parent, _words(each.text)].append(each)
            if "imported_from" not in each.setup:
                self._made_here[each.parent, each.created].append(each)
            elif _is_from_before_calls(each):
                self._from_before_calls[each.parent, _words(each.text)].append(each)
        self._is_old = is_old = is_from_first_release(tree, stored)
        self._here = _Followers(stored, lambda it: it.text if is_old else it.message)
        self._there = _Followers(
            tree.nodes, lambda it: tree.released_texts[it.id] if is_old else it.message
        )

    def take_copy(self, node: Node, anchor: int | None) -> Node | None:
        """Find and claim the copy of a message, among those that follow `anchor`."""
        same_id = self._left.get(node.id) if self._tree.is_ours else None
        if same_id and _has_become(node, same_id):
            return self._left.pop(same_id.id)
        fitting = (
            self._alike(node, anchor)
            or self._flattened(node, anchor)
            or self._split_since(node)
            or self._continued(node, anchor)
        )
        fitting = [it for it in fitting if it.created == node.created] or fitting
        fitting.sort(key=lambda it: it.id)
        if len(fitting) > 1:  # Versions that read alike differ in what follows.
            wanted = self._there.of(node)
            fitting.sort(key=lambda it: _distance(self._here.of(it), wanted))
        return self._left.pop(fitting[0].id) if fitting else None

    def _alike(self, node: Node, anchor: int | None) -> list[Node]:
        texts = {self._tree.released_texts.get(node.id, node.text)}
        # A reply that the first release missed must not take the copy of one with the same words.
        nearby: list[Node] = []
        if not (self._is_old and node.role == "assistant"):
            texts.add(node.text)
            if _has_or_names_pictures(node):
                nearby += self._with_pictures[anchor, _words(node.text)]
        nearby += [each for text in texts for each in self._by_place[anchor, text]]
        if self._tree.is_ours:  # A later import may have put a message before it.
            nearby += self._by_time[node.created, node.text]
        return [it for it in nearby if it.id in self._left and _holds_all_of(node, it)]

    def _flattened(self, node: Node, anchor: int | None) -> list[Node]:
        """The first release left the calls out, and those after it wrote them as reasoning."""
        if not (whole := self._tree.flattened.get(node.id)):
            return []
        text = self._tree.released_texts[node.id] if self._is_old else whole.node.text
        nearby = self._from_before_calls[anchor, _words(text)]
        return [it for it in nearby if it.id in self._left and _holds_all_of(whole.node, it)]

    def _split_since(self, node: Node) -> list[Node]:
        """Our own older export holds a reply whole that an import has since split into steps."""
        is_whole = _is_from_before_calls(node) and _TOOL_HEADING.search(node.reasoning)
        nearby = self._steps_by_time[node.created] if self._tree.is_ours and is_whole else []
        return [it for it in nearby if it.id in self._left]

    def _continued(self, node: Node, anchor: int | None) -> list[Node]:
        whole = self._tree.flattened[node.id].node if node.id in self._tree.flattened else node
        nearby = [] if self._tree.is_ours else self._made_here[anchor, node.created]
        return [it for it in nearby if it.id in self._left and was_continued(it, whole)]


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
    is_alike = node.role == stored.role and _tool_use(node) == _tool_use(stored)
    return is_alike and has_files and _has_pictures_of(stored, node) and _has_lines_of(stored, node)


def _has_pictures_of(stored: Node, node: Node) -> bool:
    """Return whether the stored pictures are among those that `node` has, or has left out."""
    here, there = stored.message.images, node.message.images
    if stored.created != node.created:
        return set(here) <= set(there)
    documents = node.message.documents
    if not there or LEFT_OUT_NOTE.search(node.text) or any(map(is_placeholder, documents)):
        return True
    # A picture that has to be converted may get other bytes from a later library.
    outlines = {(it.name, it.width, it.height) for it in there}
    return all((it.name, it.width, it.height) in outlines for it in here)


def _has_or_names_pictures(node: Node) -> bool:
    return bool(node.message.images or LEFT_OUT_NOTE.search(node.text) or INLINE.search(node.text))


def _has_lines_of(node: Node, other: Node) -> bool:
    """Return whether the reasoning of `other` has every line of `node`'s."""
    return node.reasoning == other.reasoning or all(
        line.strip() in other.reasoning for line in node.reasoning.splitlines()
    )


def _has_become(exported: Node, stored: Node) -> bool:
    """Return whether a stored message is a later state of the one with its id in our export."""
    result = exported.message.result
    if result and result.status == "unfinished":
        return stored.role == "tool"
    has_calls = set(exported.message.tool_calls) <= set(stored.message.tool_calls)
    return stored.role == exported.role and stored.text.startswith(exported.text) and has_calls


def _is_from_before_calls(node: Node) -> bool:
    return "imported_from" in node.setup and node.setup.get(IMPORT_VERSION) != WITH_CALLS


def _tool_use(node: Node) -> object:
    message = node.message
    calls = [(each.name, each.text) for each in message.tool_calls]
    return calls, message.cut_calls, message.result and message.result.name


def _words(text: str) -> str:
    """Return a text without spaces, and without what stands in it for pictures."""
    return "".join(INLINE.sub("", LEFT_OUT_NOTE.sub("", text)).split())
