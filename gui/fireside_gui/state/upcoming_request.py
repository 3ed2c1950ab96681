"""The request that a chat will make next, for showing it and for reading it ahead."""

from fireside.chats.records import Node
from fireside.tools.toolbox import declined
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside_gui.state.branch import Branch
from fireside_gui.state.outbox import Outbox
from fireside_gui.state.reply_states import Action
from fireside_gui.state.sender import Sender
from fireside_gui.state.services import Services


class UpcomingRequest:
    """Builds requests as a `Sender` would, and sends none."""

    def __init__(self, services: Services, branch: Branch, outbox: Outbox, sender: Sender) -> None:
        self._services, self._branch, self._outbox = services, branch, outbox
        self._replies, self._calls, self._retrieval = sender.replies, sender.calls, sender.retrieval

    def now(self, ask_again: Action = lambda: None) -> TurnRequest | None:
        """Return what would be asked if the draft were sent now, as `with_draft` does."""
        if (waiting := self._replies.documents) and waiting.request:
            return waiting.request
        if request := self.up_to_result():
            return request
        draft, has_format = self._outbox.draft, self._services.format_for(self._branch.record)
        # Many servers cannot go on with a reply, so none would take a request that ends in one.
        needs_question = has_format or self._services.models.remote
        if draft.is_blank and not needs_question and (messages := self._branch.messages()):
            return self._request(messages)
        return self.with_draft(draft, ask_again)

    def with_draft(
        self, draft: Message, ask_again: Action, in_place_of: Node | None = None
    ) -> TurnRequest | None:
        """Return the request for a reply to `draft`, which would decline any call that waits.

        If documents must be searched first, return nothing, and call `ask_again` after that.
        """
        waiting = () if in_place_of else self._calls.waiting
        history = [*self._branch.messages(before=in_place_of), *map(declined, waiting)]
        found = self._retrieval.prepared(history, draft, ask_again)
        return self._request([*history, found]) if found else None

    def up_to_result(self) -> TurnRequest | None:
        """Return the request that follows a result that is awaited, with that left empty.

        A draft would wait for a tool that runs, but would take the place of a decision.
        """
        running = self._calls.running
        asked = self._calls.asked if self._outbox.draft.is_blank else None
        if not (call := running.call if running else asked):
            return None
        history = self._branch.messages(before=running.result if running else None)
        return self._request([*history, Message.result_of(call, "")])

    def _request(self, messages: list[Message]) -> TurnRequest:
        record = self._branch.record
        return self._services.request(record, messages, self._services.format_for(record))
