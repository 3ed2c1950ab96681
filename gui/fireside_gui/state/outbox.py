"""What the user has written and the model has not yet been given."""

from typing import NamedTuple

from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, draft_of, joined_drafts
from fireside.chats.store import Change
from fireside.values.messages import Message, amended, as_written, searched_documents, with_searched
from fireside.values.parts import Document, Image, Part
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.variants import Variants


class Edit(NamedTuple):
    """A message that is being edited, and the text and attachments in the editor."""

    node: Node
    text: str
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, node: Node) -> "Edit":
        """It has no sources: they are searched for anew."""
        return cls(node, node.text, tuple(as_written(node.message).parts))

    @property
    def changed(self) -> Message:
        """A file that was too long stays so, in case there is no model to measure it again."""
        changed = amended(self.node.message, content=self.text, parts=self.parts)
        return with_searched(changed, searched_documents([self.node.message], ()))

    @property
    def is_worth_saving(self) -> bool:
        return self != Edit.of(self.node) and not draft_of(self.text, self.parts).is_blank

    @property
    def unsaved(self) -> Message:
        """The changed text and the added attachments, as a draft; blank if there are none."""
        added = (each for each in self.parts if each not in Edit.of(self.node).parts)
        return draft_of("" if self.text == self.node.text else self.text, added)


class Outbox:
    """A chat's draft, queued messages and open edit.

    All of it is saved as one draft, so after a crash all of it is in the composer.
    """

    def __init__(self, repository: ChatRepository, record: ChatRecord) -> None:
        self.draft = record.draft
        self.queued: list[Message] = []
        self.edit: Edit | None = None
        self.files_being_read = 0
        self._compared: list[tuple[Message, Variants]] = []
        self._repository = repository
        self._record = record

    @property
    def new_images(self) -> tuple[Image, ...]:
        """The pictures of the draft, and those that the edit adds."""
        return (*self.draft.images, *(self.edit.unsaved.images if self.edit else ()))

    def holds(self, document: Document) -> bool:
        """Return whether the draft or the edit has this very attachment."""
        parts = (*self.draft.parts, *(self.edit.parts if self.edit else ()))
        return any(each is document for each in parts)

    def save(self, *, relists: bool) -> None:
        self._repository.save(self.saving(), relists=relists)

    def variants_of(self, queued: Message) -> Variants:
        """Return what a message was queued with. Two equal messages may differ in that."""
        return next((variants for each, variants in self._compared if each is queued), ())

    def enqueue(self, variants: Variants = ()) -> None:
        """Move the draft to the end of the queue. With `variants`, its replies are compared."""
        self._compared = [(it, self.variants_of(it)) for it in self.queued]
        self._compared.append((self.draft, variants))
        self.queued.append(self.draft)
        self.draft = EMPTY_DRAFT

    def return_to_draft(self, *unsent: Message) -> None:
        """Put messages before whatever has been typed since."""
        self.draft = joined_drafts(*unsent, self.draft)

    def return_queue_to_draft(self, *first: Message) -> None:
        """Put `first` and all queued messages before whatever has been typed since."""
        queued, self.queued = self.queued, []
        self.return_to_draft(*first, *queued)

    def saving(self) -> Change:
        """Return the change that saves the present state."""
        edited = [self.edit.unsaved] if self.edit else []
        whole = joined_drafts(*edited, *self.queued, self.draft)
        before, self._record.draft = self._record.draft, whole
        return lambda writer: writer.set_draft(self._record, whole, before)
