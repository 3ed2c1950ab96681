"""The notice by the composer that a new picture has no model to see it."""

from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame

from fireside_gui.documents.names import shortened
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, column, row
from fireside_gui.widgets.cards import wrapping


class CannotSeeBar(QFrame):
    """Offers a model that can see, or to go on without the pictures."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._text = wrapping("", "")
        self._offer = Button("", lambda: state.seeing_offer.action().run(), "link")
        self._remove = Button("", self._remove_pictures, "link")
        buttons = row(self._offer, self._remove, STRETCH, spacing=4)
        self.setProperty("look", "alert")
        self.setLayout(
            column(row(6, self._text, spacing=0), buttons, spacing=2, margins=(8, 10, 8, 6))
        )
        self.hide()
        for signal in (
            state.chats.signals.draft_changed,
            state.models.changed,
            state.seeing_offer.changed,
        ):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        models, images = self._state.models, self._state.chat.outbox.new_images
        was_hidden = self.isHidden()
        self.setVisible(bool(images) and (models.can_see is False or not models.has_any))
        if self.isHidden():
            return
        them = "the pictures" if images[1:] else "the picture"
        self._text.setText(
            f"{shortened(models.name)} cannot see pictures. "
            f"To send this message, change to a model that can, or remove {them}."
            if models.has_any
            else f"To ask about {them}, you need a model that can see."
        )
        self._offer.relabel(self._state.seeing_offer.action().label)
        self._remove.relabel(f"Remove {them}")
        if was_hidden:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, self._text.text()))

    def _remove_pictures(self) -> None:
        chats, outbox = self._state.chats, self._state.chat.outbox
        if outbox.edit and (added := outbox.edit.unsaved.images):
            chats.remove_pictures(added, from_edit=True)
        if outbox.draft.images:
            chats.remove_pictures(outbox.draft.images)
