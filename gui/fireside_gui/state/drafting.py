"""Changing a chat's draft, and the copy of a message that is being edited."""

from fireside.chats.records import Node
from fireside.values.messages import Message, amended
from fireside.values.parts import Document
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.branch import Branch
from fireside_gui.state.outbox import Edit, Outbox
from fireside_gui.state.reply_control import ReplyControl


class Drafting:
    """Each change to the `Outbox` is saved at once, and announced."""

    def __init__(
        self, outbox: Outbox, branch: Branch, replies: ReplyControl, alerts: Alerts
    ) -> None:
        self._outbox, self._branch, self._replies, self._alerts = outbox, branch, replies, alerts

    def type(self, text: str) -> None:
        """Replace the draft's text."""
        if text != self._outbox.draft.content:
            self._write(amended(self._outbox.draft, content=text))

    def attach(self, document: Document, *, to_edit: bool = False) -> None:
        """Add a file to the draft, or to the user's message that is being edited, if one is."""
        if to_edit and (edit := self._outbox.edit) and edit.node.role == "user":
            self.set_edit(edit._replace(parts=(*edit.parts, document)))
        else:
            self._write(amended(self._outbox.draft, parts=(*self._outbox.draft.parts, document)))

    def detach(self, document: Document, *, from_edit: bool = False) -> None:
        if from_edit and (edit := self._outbox.edit):
            self.set_edit(edit._replace(parts=tuple(it for it in edit.parts if it is not document)))
        else:
            others = [each for each in self._outbox.draft.parts if each is not document]
            self._write(amended(self._outbox.draft, parts=others))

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

    def _write(self, draft: Message) -> None:
        self._outbox.draft = draft
        self._outbox.save(relists=not self._branch.nodes)
        self._replies.signals.draft_changed.emit()
