"""What the user has written and the model has not yet been given."""

import functools
from collections.abc import Callable

from fireside.chats.records import ChatRecord, Draft
from fireside.chats.writer import ChatWriter
from fireside_gui.state.library import Library


class Outbox:
    """Queued messages are saved as part of the draft, so after a crash they are in the composer."""

    def __init__(self, library: Library, record: ChatRecord) -> None:
        self.draft = record.draft
        self.queued: list[Draft] = []
        self._library = library
        self._record = record

    def write(self, draft: Draft, *, relists: bool) -> None:
        self.draft = draft
        self._library.save(self.saving(), relists=relists)

    def enqueue(self) -> None:
        self.queued.append(self.draft)
        self.draft = Draft()

    def hand_back(self, *unsent: Draft) -> None:
        """Put messages before whatever has been typed since."""
        self.draft = functools.reduce(Draft.before, (*unsent, self.draft))

    def saving(self) -> Callable[[ChatWriter], None]:
        """Return the change that saves the present state."""
        whole = functools.reduce(Draft.before, (*self.queued, self.draft))
        same_files = whole.attachments == self._record.draft.attachments
        self._record.draft = whole
        return lambda writer: writer.set_draft(self._record, whole, same_files=same_files)
