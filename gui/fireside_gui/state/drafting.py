"""Changing a chat's draft, and the copy of a message that is being edited."""

from collections.abc import Callable, Sequence

from fireside.chats.records import Node
from fireside.values.messages import Message, amended
from fireside.values.parts import Document, Image, Part
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.attachable import Attachment
from fireside_gui.state.branch import Branch
from fireside_gui.state.outbox import Edit, Outbox
from fireside_gui.state.reply_control import ReplyControl


class Drafting:
    """Each change to the `Outbox` is saved at once, and announced."""

    def __init__(
        self,
        outbox: Outbox,
        branch: Branch,
        replies: ReplyControl,
        alerts: Alerts,
        forget_picture: Callable[[str, Image], None],
    ) -> None:
        self._forget_picture = forget_picture
        self._outbox, self._branch, self._replies, self._alerts = outbox, branch, replies, alerts

    def type(self, text: str) -> None:
        """Replace the draft's text."""
        if text != self._outbox.draft.content:
            self._write(amended(self._outbox.draft, content=text))

    def attach(self, part: Attachment, *, to_edit: bool = False, at: int | None = None) -> None:
        """Add a file to the draft, or to the user's message that is being edited, if one is."""
        edit, draft = self._outbox.edit, self._outbox.draft
        if to_edit and edit and edit.node.role == "user":
            self.set_edit(edit._replace(parts=_with(edit.parts, part, at)))
        else:
            self._write(amended(draft, parts=_with(draft.parts, part, at)))

    def detach(self, part: Attachment, *, from_edit: bool = False) -> int:
        """Remove this very attachment, and return the place that it had."""
        edit, draft = self._outbox.edit if from_edit else None, self._outbox.draft
        parts = list(edit.parts if edit else draft.parts)
        place = next((at for at, each in enumerate(parts) if each is part), len(parts))
        del parts[place : place + 1]
        if edit:
            self.set_edit(edit._replace(parts=tuple(parts)))
        else:
            self._write(amended(draft, parts=parts))
            if isinstance(part, Image) and not self._holds(part):
                self._forget_picture(self._branch.record.id, part)
        return place

    def replace_attachment(self, old: Document, new: Document) -> None:
        """Put a file that was read again in its place, in the draft or the edit that has it."""
        draft = self._outbox.draft
        if edit := self._outbox.edit:
            parts = tuple(new if each is old else each for each in edit.parts)
            self._outbox.edit = edit._replace(parts=parts)
        self._write(amended(draft, parts=[new if each is old else each for each in draft.parts]))

    def take_back(self, queued: Message) -> None:
        """Move a queued message back into the draft."""
        self._outbox.queued.remove(queued)
        self._outbox.return_to_draft(queued)
        self._write(self._outbox.draft)

    def begin_edit(self, node: Node, changes: Edit | None = None) -> None:
        if (running := self._replies.tool) and running.result is node:
            self._alerts.show(Alert("The tool is still running.", is_error=False))
            return
        if earlier := self._outbox.edit:
            if earlier.node.id == node.id:
                return
            self._outbox.return_to_draft(earlier.unsaved)
        self.set_edit(changes or Edit.of(node))

    def set_edit(self, edit: Edit | None) -> None:
        self._outbox.edit = edit
        self._write(self._outbox.draft)

    def return_edit_to_draft(self, edit: Edit) -> None:
        """Close the editor, and keep what was changed in it."""
        self._outbox.return_to_draft(edit.unsaved)
        self.set_edit(None)

    def _holds(self, image: Image) -> bool:
        sent = (node.message for node in self._branch.nodes)
        messages = (self._outbox.draft, *self._outbox.queued, *sent)
        return any(each.digest == image.digest for message in messages for each in message.images)

    def _write(self, draft: Message) -> None:
        self._outbox.draft = draft
        self._outbox.save(relists=not self._branch.nodes)
        self._replies.signals.draft_changed.emit()


def _with(parts: Sequence[Part], part: Part, at: int | None) -> tuple[Part, ...]:
    return (*parts, part) if at is None else (*parts[:at], part, *parts[at:])
