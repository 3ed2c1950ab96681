"""Choosing which messages the transcript lays out, so that a long chat costs no more."""

from collections.abc import Iterator

from fireside.chats.records import Node
from fireside_gui.chat.display_state import AnswerDisplay, DisplayState
from fireside_gui.chat.message_layout import MessageLayout
from fireside_gui.chat.typesetter import Messages
from fireside_gui.state.branch import PAGE
from fireside_gui.state.chat import Chat
from fireside_gui.text.assets import Assets

_MOST = 3 * PAGE


class Pages:
    """A sliding range of at most three pages of a branch, with each message's cached layout."""

    def __init__(self, chat: Chat, assets: Assets) -> None:
        self.unfolded: set[int] = set()
        self.gaps: dict[int, int] = {}
        """By message: the height to leave empty in its place."""
        self._chat, self._branch = chat, chat.branch
        self._assets = assets
        self._parts: dict[int, MessageLayout] = {}
        self._first = 0
        self._end: int | None = None
        """The id of the first message past those shown; `None` shows through the last."""
        self.go_to_end()

    @property
    def has_earlier(self) -> bool:
        return self._branch.place(self._first) > 0 or not self._branch.is_whole

    @property
    def has_later(self) -> bool:
        return self._end is not None

    def go_to_end(self) -> None:
        self._show(len(self._branch.nodes) - PAGE, len(self._branch.nodes))

    def go_to(self, message: int) -> None:
        if message not in self._parts:
            at = self._branch.place(message)
            self._show(at - PAGE // 4, at + PAGE)

    def return_to(self, message: int) -> bool:
        """Show the messages around one, reading back to it. Return whether the branch has it."""
        branch = self._branch
        while branch.may_hold(message) and branch.place(message) == 0 and not branch.is_whole:
            branch.read_earlier(_MOST)
        if is_there := branch.find(message) is not None:
            self.go_to(message)
        return is_there

    def add_earlier(self) -> None:
        if self._branch.place(self._first) < PAGE:
            self._branch.read_earlier()
        start, end = self._bounds()
        self._show(start - PAGE, min(end, start - PAGE + _MOST))

    def add_later(self) -> None:
        start, end = self._bounds()
        self._show(max(start, end + PAGE - _MOST), end + PAGE)

    def trim(self) -> None:
        """Drop the oldest messages from the range, when a chat has grown long while it was open."""
        start, end = self._bounds()
        if end - start > _MOST:
            self.go_to_end()

    def drop_incomplete(self) -> None:
        """Forget the layouts that were made before a formula or a highlighter was ready."""
        self._parts = {id_: each for id_, each in self._parts.items() if not each.lacks_assets}

    def messages(self, decision: int = 0) -> Messages:
        """Return the id and the display parts of each message in the range.

        `decision` is the height to leave for the buttons that decide on a call.
        """
        start, end = self._bounds()
        if start == end:  # The branch has changed, and has nothing here.
            self.go_to_end()
            start, end = self._bounds()
        nodes, known = self._branch.nodes[start:end], self._parts
        self._parts = {
            node.id: known[node.id]
            if node.id in known and known[node.id].node is node
            else MessageLayout(node, self._assets)
            for node in nodes
        }
        displays = self._displays(nodes, decision)
        return [(node.id, self._parts[node.id].get(state)) for node, state in displays]

    def _bounds(self) -> tuple[int, int]:
        branch = self._branch
        if self._end is not None and branch.place(self._end) == len(branch.nodes):
            self._end = None
        return branch.place(self._first), len(branch.nodes) if self._end is None else branch.place(
            self._end
        )

    def _show(self, start: int, end: int) -> None:
        nodes = self._branch.nodes
        # Just after its parent, so that another version of the first message shows too.
        self._first = (nodes[max(0, start)].parent or 0) + 1 if nodes else 0
        self._end = nodes[end].id if end < len(nodes) else None

    def _displays(self, nodes: list[Node], decision: int) -> Iterator[tuple[Node, DisplayState]]:
        answer = None
        for node in nodes:
            if answer is None or node.id > answer.end.id:
                answer = AnswerDisplay(self._chat, node)
            is_unfolded, gap = node.id in self.unfolded, self.gaps.get(node.id, 0)
            yield node, answer.state(node, is_unfolded=is_unfolded, gap=gap, decision=decision)
