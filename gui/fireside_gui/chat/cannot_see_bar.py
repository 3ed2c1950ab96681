"""The notice by the composer that the model cannot see the pictures."""

import textwrap

from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame

from fireside.values.wording import count
from fireside_gui.documents.names import listed, shortened
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, column, row
from fireside_gui.widgets.cards import wrapping

_LONGEST_REFUSAL, _LONGEST_MODEL_NAME = 300, 60


class CannotSeeBar(QFrame):
    """Offers a model that can see, or else to remove new pictures, or to go on with old ones."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._dismissed: set[tuple[str, str]] = set()
        self._text = wrapping("", "")
        self._offer = Button("Choose a model", lambda: state.seeing_offer.action().run(), "link")
        self._remove = Button("Remove the picture", self._remove_new_pictures, "link")
        self._go_on = Button("Go on as text", self._dismiss, "link")
        buttons = row(self._offer, self._remove, self._go_on, STRETCH, spacing=4)
        self.setProperty("look", "alert")
        self.setLayout(
            column(row(6, self._text, spacing=0), buttons, spacing=2, margins=(8, 10, 8, 6))
        )
        self.hide()
        for signal in (
            state.chats.signals.status_changed,
            state.chats.signals.draft_changed,
            state.models.changed,
            state.seeing_offer.changed,
            state.prompt_preview.changed,  # By then, a long chat has been read to its start.
        ):
            signal.connect(self._refresh)

    @property
    def _chat_and_model(self) -> tuple[str, str]:
        return self._state.chat.record.id, self._state.models.name

    def _refresh(self) -> None:
        new = self._state.chat.outbox.new_images
        them = "the pictures" if new[1:] else "the picture"
        before, text = self._text.text(), self._about_new(them) if new else self._about_sent()
        self._text.setText(text)
        self.setVisible(bool(text))
        if not text:
            return
        self._offer.relabel(self._state.seeing_offer.action().label)
        self._remove.relabel(f"Remove {them}")
        self._remove.setVisible(bool(new))
        self._go_on.setVisible(not new)
        if text != before:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def _about_new(self, them: str) -> str:
        models = self._state.models
        if not models.has_any:
            return f"To ask about {them}, you need a model that can see."
        advice = f"To send this message, change to a model that can, or remove {them}."
        return self._cannot_see(advice) if models.can_see is False else ""

    def _about_sent(self) -> str:
        chat = self._state.chat
        if self._chat_and_model in self._dismissed or not chat.misses_pictures:
            return ""
        names = [image.name for node in chat.branch.nodes for image in node.message.shown_images]
        if not names:
            return ""
        if chat.refusal_of_pictures:
            return textwrap.shorten(chat.refusal_of_pictures, _LONGEST_REFUSAL, placeholder="…")
        return self._cannot_see(
            f"Of {listed(names)}, it gets only the name."
            if len(names) == 1
            else f"Of this chat’s {count(len(names), 'picture')}, it gets only the names."
        )

    def _cannot_see(self, then: str) -> str:
        name = shortened(self._state.models.name, _LONGEST_MODEL_NAME)
        return f"{name} cannot see pictures. {then}"

    def _remove_new_pictures(self) -> None:
        chats, outbox = self._state.chats, self._state.chat.outbox
        if outbox.edit and (added := outbox.edit.unsaved.images):
            chats.remove_pictures(added, from_edit=True)
        if outbox.draft.images:
            chats.remove_pictures(outbox.draft.images)

    def _dismiss(self) -> None:
        self._dismissed.add(self._chat_and_model)
        self._refresh()
