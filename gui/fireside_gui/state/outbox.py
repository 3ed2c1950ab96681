"""What the user has written and the model has not yet been given."""

import functools
from typing import NamedTuple

from fireside.chats.records import ChatRecord, Draft, Node
from fireside.chats.store import Change
from fireside_gui.state.chat_repository import ChatRepository


class Edit(NamedTuple):
    node: Node
    text: str

    @property
    def unsaved(self) -> Draft:
        return Draft("" if self.text == self.node.text else self.text)


class Outbox:
    """All of it is saved as one draft, so after a crash all of it is in the composer."""

    def __init__(self, repository: ChatRepository, record: ChatRecord) -> None:
        self.draft = record.draft
        self.queued: list[Draft] = []
        self.edit: Edit | None = None
        self.files_being_read = 0
        self._repository = repository
        self._record = record

    def save(self, *, relists: bool) -> None:
        self._repository.save(self.saving(), relists=relists)

    def enqueue(self) -> None:
        self.queued.append(self.draft)
        self.draft = Draft()

    def hand_back(self, *unsent: Draft) -> None:
        """Put messages before whatever has been typed since."""
        self.draft = functools.reduce(Draft.before, (*unsent, self.draft))

    def hand_back_queue(self, *first: Draft) -> None:
        queued, self.queued = self.queued, []
        self.hand_back(*first, *queued)

    def saving(self) -> Change:
        """Return the change that saves the present state."""
        edited = [self.edit.unsaved] if self.edit else []
        whole = functools.reduce(Draft.before, (*edited, *self.queued, self.draft))
        before, self._record.draft = self._record.draft, whole
        return lambda writer: writer.set_draft(self._record, whole, before)
