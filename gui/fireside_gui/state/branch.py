"""The path through a chat's tree that is showing. Only its end is read until more is needed."""

import bisect
import dataclasses
import time
from collections.abc import Callable, Sequence
from copy import copy as shallow_copy
from typing import NamedTuple

from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, duplicate, new_id
from fireside.chats.store import Change
from fireside.chats.writer import ChatWriter
from fireside.values.errors import StorageError
from fireside.values.messages import Message, amended
from fireside.values.sources import Sources
from fireside_gui.state.answers import answer_at, leads_to
from fireside_gui.state.chat_repository import ChatRepository

PAGE = 24
_SLICE_SECONDS = 0.012


class Removed(NamedTuple):
    """All that Undo needs after a message was deleted."""

    nodes: list[Node]
    """The message, and any that went with it, parents first."""
    has_left_children: bool
    """Whether its children stayed, and now follow its parent."""
    head: int
    in_trash: str = ""
    """The id of the chat in the trash that holds a copy, if later messages went too."""


class Branch:
    """The messages that are showing, oldest first. Each change is saved before it is made here."""

    def __init__(self, repository: ChatRepository, record: ChatRecord) -> None:
        self.record = record
        self.nodes: list[Node] = []
        self._repository = repository
        self._children: dict[int | None, list[int]] = {}
        self._reserved_id = 0
        self._load(record.head)

    @property
    def is_whole(self) -> bool:
        return not self.nodes or self.nodes[0].parent is None

    def place(self, message: int) -> int:
        """Return the index of a message, or of the next one. Ids grow along a path."""
        return bisect.bisect_left(self.nodes, message, key=lambda node: node.id)

    def find(self, message: int) -> Node | None:
        """Return a message if it is among those that have been read."""
        at = self.place(message)
        return next((node for node in self.nodes[at : at + 1] if node.id == message), None)

    def may_hold(self, message: int) -> bool:
        """Return whether a message is among those that have been read, or may be before them."""
        return bool(self.find(message)) or (not self.is_whole and message < self.nodes[0].id)

    def read_earlier(self, count: int = PAGE) -> None:
        if not self.is_whole:
            self.nodes[:0] = self._repository.reader.path(
                self.record.id, self.nodes[0].parent, count
            )

    def read_for_a_frame(self) -> bool:
        """Read back for a moment, since many photos take long. Return whether all has been read."""
        deadline = time.monotonic() + _SLICE_SECONDS
        while not self.is_whole and time.monotonic() < deadline:
            self.read_earlier()
        return self.is_whole

    def whole(self) -> list[Node]:
        """Return every node, reading any that have not been read yet."""
        self.read_earlier(-1)
        return self.nodes

    def prompted(self) -> list[Node]:
        """Return the nodes that go into a prompt: all but those that hold nothing at all."""
        return [
            node
            for node in self.whole()
            if (it := node.message).content or it.parts or it.reasoning
        ]

    def messages(self, before: Node | None = None) -> list[Message]:
        """Return the messages for a prompt. An unchanged one is the same object every time."""
        return [it.message for it in self.prompted() if before is None or it.id < before.id]

    def answer_of(self, node: Node) -> Sequence[Node]:
        """Return the replies and results that make one answer with this, of those read."""
        return answer_at(self.nodes, self.place(node.id)) if self.find(node.id) else [node]

    def whole_answer_of(self, node: Node) -> Sequence[Node]:
        while not self.is_whole and self.answer_of(node)[0] is self.nodes[0]:
            self.read_earlier()
        return self.answer_of(node)

    def last_with_versions(self, node: Node) -> Node:
        """Return the last message of an answer, up to `node`, that has versions; or else `node`."""
        earlier = (each for each in reversed(self.answer_of(node)) if each.id <= node.id)
        return next((each for each in earlier if len(self.siblings(each)) > 1), node)

    def question_of(self, node: Node) -> Node | None:
        """Return a user's message itself, or the one that an answer follows, if that is read."""
        asked = node if node.role == "user" else self.find(self.answer_of(node)[0].parent or 0)
        return asked if asked and asked.role == "user" else None

    def sources_of(self, node: Node) -> Sources | None:
        """Return what was found for a question, given that or its reply."""
        return question.message.sources if (question := self.question_of(node)) else None

    def siblings(self, node: Node) -> list[int]:
        """Return the ids of all versions of a message, itself included."""
        if node.parent not in self._children:
            self._children[node.parent] = self._children_of(node.parent)
        return sorted({*self._children[node.parent], node.id})

    def answers_from(self, parent: Node | None) -> list[list[Node]]:
        """Return each version of what follows a message, as far as the end of its answer.

        Off the branch that is showing, the newest steps are taken.
        """

        def read(parent: int | None) -> list[Node]:
            path, children = self._repository.reader.path, self._children_of(parent)
            return [self.find(it) or path(self.record.id, it, 1)[0] for it in children]

        answers = [[each] for each in read(parent.id if parent else None) if each.role != "user"]
        for answer in answers:
            while later := [each for each in read(answer[-1].id) if leads_to(answer[-1], each)]:
                answer.append(next((each for each in later if self.find(each.id)), later[-1]))
        return answers

    def forks(self, count: int) -> list["Branch"]:
        """Return copies to write a version into each. The versions get ids in this order."""
        forks, first_id = [shallow_copy(self) for _ in range(count)], self._next_id()
        for number, fork in enumerate(forks):
            fork.nodes, fork._reserved_id = list(self.nodes), first_id + number
        return forks

    def rewind_to_before(self, node: Node) -> Callable[[], None]:
        """Make room for another version of `node`. Return what undoes that, if none comes."""
        if self.place(node.id) == 0:
            self.read_earlier()
        rest = self.nodes[self.place(node.id) :]
        del self.nodes[-len(rest) :]
        return lambda: self.nodes.extend(rest)

    def add(self, node: Node, *also: Change) -> None:
        """Append a message. `also` is saved in the same transaction."""
        node.parent = self.nodes[-1].id if self.nodes else None
        node.id, self._reserved_id = self._reserved_id or node.id, 0
        node.id = max(node.id, (node.parent or 0) + 1)  # Even if the clock was put back.
        snapshot, shown = dataclasses.replace(node), tuple(self.nodes)
        self._repository.save(
            lambda writer: writer.add(self.record, snapshot, shown), *also, relists=True
        )
        self._children.pop(node.parent, None)
        self.nodes.append(node)

    def grow(self, node: Node, text: str, reasoning: str) -> None:
        self._repository.save(lambda writer: writer.append(node.id, text, reasoning))
        node.append(text, reasoning)

    def update(self, node: Node) -> None:
        self._repository.save(lambda writer: writer.update(self.record.id, node))

    def set_pinned(self, node: Node, is_pinned: bool) -> None:
        self._repository.save(lambda writer: writer.set_pinned(node.id, is_pinned))
        node.message = amended(node.message, pinned=is_pinned)

    def deleted_with(self, node: Node) -> Sequence[Node]:
        """Return what Delete removes: a whole answer or, if that has versions, the one shown."""
        answer = self.whole_answer_of(node)
        version = self.last_with_versions(answer[-1])
        return [version] if len(self.siblings(version)) > 1 else answer

    def remove(self, node: Node, *also: Change) -> Removed:
        """Delete a message. What followed it closes up, unless the message has other versions.

        Then the whole version goes, or the replies to it would become versions of it themselves.
        """
        versions, head = self.siblings(node), self.nodes[-1].id
        if len(versions) > 1:
            gone = [node, *self._repository.reader.descendants(self.record.id, node.id)]
            copy, keeping = self._copy_for_trash(gone) if len(gone) > 1 else ("", ())
            self._delete(gone, (*keeping, *also))
            place = versions.index(node.id)
            self.show(versions[place - 1 if place else 1])
            return Removed(gone, False, head, copy)
        children, at = self._children_of(node.id), self.place(node.id)
        self._delete([node], also)
        for child in self.nodes[at + 1 : at + 2]:
            child.parent = node.parent
        del self.nodes[at]
        if not self.nodes:
            self._load(node.parent)
        return Removed([node], bool(children), head)

    def put_back(self, removed: Removed) -> None:
        """Undo `remove`, and show the branch that was showing then."""
        node = removed.nodes[0]
        # Versions that its children have gained meanwhile belong with them.
        children = self._children_of(node.parent) if removed.has_left_children else []
        later = [each for each in children if each > node.id]
        self._repository.save(
            lambda writer: writer.put_back(self.record, removed.nodes, later),
            lambda writer: writer.purge([removed.in_trash], optimizes=False),
            relists=True,
        )
        self.show(removed.head if self._repository.reader.has(removed.head) else node.id)

    def show(self, message: int) -> None:
        """Change to the newest branch through a message."""
        head = self._repository.reader.leaf(self.record.id, message)
        self._load(head)
        self._repository.save(lambda writer: writer.set_head(self.record.id, head))

    def reach(self, message: int) -> None:
        """Read back as far as a message, changing branch if it is on another."""
        for changes_branch in (False, True):
            if changes_branch and not self.find(message) and self._repository.reader.has(message):
                self.show(message)
            if self.nodes and message <= self.nodes[0].id:
                self.whole()

    def _next_id(self) -> int:
        return max(new_id(), self.nodes[-1].id + 1 if self.nodes else 0)

    def _copy_for_trash(self, version: list[Node]) -> tuple[str, tuple[Change, ...]]:
        """Return the id of a chat with a version and what led to it, and the changes that add it.

        The user chose only the first of these messages, and Undo is soon gone.
        """
        earlier = self._repository.reader.path(self.record.id, version[0].parent)
        kept = dataclasses.replace(self.record, head=self.nodes[-1].id, draft=EMPTY_DRAFT)
        copy, nodes = duplicate(kept, [*earlier, *version])
        copy.title = f"{self.record.title or 'Chat'} (deleted version)"
        return copy.id, (
            lambda writer: writer.add_tree(copy, nodes),
            lambda writer: writer.set_deleted(copy.id, True),
        )

    def _delete(self, nodes: list[Node], also: tuple[Change, ...]) -> None:
        def delete(writer: ChatWriter) -> None:
            for each in reversed(nodes):
                writer.remove(self.record.id, each)

        self._repository.save(delete, *also, relists=True)
        self._children.clear()

    def _children_of(self, parent: int | None) -> list[int]:
        try:
            return self._repository.reader.children(self.record.id, parent)
        except StorageError as error:  # The messages themselves can still be shown.
            self._repository.report(error)
            return []

    def _load(self, head: int | None) -> None:
        self.nodes = self._repository.reader.path(self.record.id, head, PAGE)
        self._children.clear()
        while not self.is_whole and self.nodes[0].role == "tool":  # A result needs its call.
            self.read_earlier()
