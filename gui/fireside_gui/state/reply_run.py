"""One reply on its way from the engine into a branch."""

from dataclasses import replace
from typing import Any

from fireside.chats.pieces import PieceRecorder
from fireside.chats.probabilities import ALTERNATIVES, Origin, Probabilities, history_digest
from fireside.chats.records import ChatRecord, Node
from fireside.tools.toolbox import Toolbox
from fireside.values.events import CallPiece, Finish, Piece, Progress, Reply
from fireside.values.logprobs import Logprob
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.tools import CutCall
from fireside.values.work import Ticket
from fireside_gui.state.branch import Branch


def with_recording(request: TurnRequest, chat: ChatRecord) -> TurnRequest:
    """Return the request for a reply, which asks for probabilities if its chat shows them."""
    return replace(request, logprobs=ALTERNATIVES) if chat.shows_confidence else request


def history_of(branch: Branch, node: Node) -> int:
    """Return the digest of the messages before a reply."""
    return history_digest(each.created for each in branch.whole() if each.id <= (node.parent or 0))


class ReplyRun:
    """Saves a reply's pieces as they come. `node` is `None` until the first one."""

    def __init__(
        self,
        branch: Branch,
        request: TurnRequest,
        ticket: Ticket,
        setup: dict[str, Any],
        toolbox: Toolbox,
        continued: Node | None,
    ) -> None:
        self.request, self.ticket = request, ticket
        self.node = continued
        self.progress: Progress | None = None
        self.has_begun = self.were_pictures_refused = False
        self.finish: Finish | None = None
        self._branch = branch
        self._setup, self._toolbox = setup, toolbox
        self._calls: dict[str, CutCall] = {}
        self._pieces = PieceRecorder(branch.grow)
        begun = continued.message if continued else Message("assistant", "")
        self._lengths = {"answer": len(begun.content), "reasoning": len(begun.reasoning)}

    def take(self, piece: Piece | CallPiece) -> None:
        """Save a piece, and add it to the reply. Until the reply ends, each call counts as cut."""
        node = self._node()
        if isinstance(piece, Piece):
            self._pieces.take(node, piece)
            return
        so_far = self._calls[piece.id].arguments if piece.id in self._calls else ""
        self._calls[piece.id] = CutCall(piece.name, so_far + piece.arguments)
        node.set_calls(self._calls.values())
        self._branch.update(node)

    def record(self, logprob: Logprob) -> None:
        """Note a token's probability. They are all saved when the reply ends."""
        if (node := self.node) and logprob.section != "markup":
            if not (node.probabilities and node.probabilities.origins):
                node.probabilities = Probabilities.after(history_of(self._branch, node))
            origin = Origin(self._setup["model"], is_recorded=True)
            node.probabilities.add(logprob, origin, self._lengths[logprob.section])

    def end(self, reply: Reply | None) -> None:
        """Without a `reply`, it was interrupted. A turn that came to nothing leaves no message."""
        self.finish = reply.finish if reply else None
        if reply and (reply.tool_calls or reply.cut_calls):
            self._node().set_calls((*self._toolbox.labelled(reply.tool_calls), *reply.cut_calls))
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
