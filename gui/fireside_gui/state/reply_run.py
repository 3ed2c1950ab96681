"""One reply on its way from the engine into a branch."""

from typing import Any

from fireside.chats.pieces import PieceRecorder
from fireside.chats.records import Node
from fireside.values.events import Piece, Progress, Reply
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.work import Ticket
from fireside_gui.state.branch import Branch


class ReplyRun:
    """Saves a reply's pieces as they come. `node` is `None` until the first one."""

    def __init__(
        self,
        branch: Branch,
        request: TurnRequest,
        ticket: Ticket,
        setup: dict[str, Any],
        continued: Node | None,
    ) -> None:
        self.request, self.ticket = request, ticket
        self.node = continued
        self.progress: Progress | None = None
        self.has_begun = False
        self._branch = branch
        self._setup = setup
        self._pieces = PieceRecorder(branch.grow)

    def take(self, piece: Piece) -> None:
        """Save a piece, and add it to the reply."""
        self._pieces.take(self._node(), piece)

    def end(self, reply: Reply | None) -> None:
        """Without a `reply`, it was interrupted. A turn that came to nothing leaves no message."""
        if reply and (self.node or reply.finish not in ("cancelled", "error")):
            self._node().end(reply)
        if self.node:
            self.node.setup = self._setup
            self._branch.update(self.node)

    def _node(self) -> Node:
        if self.node is None:
            self.node = Node(Message("assistant", ""), setup=self._setup)
            self._branch.add(self.node)
        return self.node
