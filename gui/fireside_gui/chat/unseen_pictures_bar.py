"""The notice by the composer that the model cannot see the pictures of the chat."""

import textwrap

from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame

from fireside.values.wording import count
from fireside_gui.documents.names import listed, shortened
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, column, row
from fireside_gui.widgets.cards import wrapping

_LONGEST_REFUSAL = 300


class UnseenPicturesBar(QFrame):
    """Shows before anything is sent, until it is dismissed for this chat and this model."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._dismissed: set[tuple[str, str]] = set()
        self._text = wrapping("", "")
        self._offer = Button("", lambda: state.seeing_offer.action().run(), "link")
        go_on = Button("Go on as text", self._dismiss, "link")
        buttons = row(self._offer, go_on, STRETCH, spacing=4)
        self.setLayout(
            column(row(6, self._text, spacing=0), buttons, spacing=2, margins=(8, 10, 8, 6))
        )
        self.setProperty("look", "alert")
        self.hide()
        signals = state.chats.signals
        for signal in (
            signals.opened,
            signals.status_changed,
            signals.draft_changed,
            state.models.changed,
            state.seeing_offer.changed,
            state.prompt_preview.changed,  # By then, a long chat has been read to its start.
        ):
            signal.connect(self._refresh)

    @property
    def _subject(self) -> tuple[str, str]:
        return self._state.chat.record.id, self._state.models.name

    def _refresh(self) -> None:
        before, text = self._text.text(), self._notice()
        self._text.setText(text)
        self.setVisible(bool(text))
        if text:
            self._offer.relabel(self._state.seeing_offer.action().label)
        if text and text != before:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def _notice(self) -> str:
        chat, models = self._state.chat, self._state.models
        is_told = self._subject in self._dismissed or chat.outbox.new_images  # By `CannotSeeBar`.
        if is_told or not chat.misses_pictures:
            return ""
        names = [image.name for node in chat.branch.nodes for image in node.message.shown_images]
        if not names:
            return ""
        if chat.refusal_of_pictures:
            return textwrap.shorten(chat.refusal_of_pictures, _LONGEST_REFUSAL, placeholder="…")
        missed = (
            f"Of {listed(names)}, it gets only the name."
            if len(names) == 1
            else f"Of this chat’s {count(len(names), 'picture')}, it gets only the names."
        )
        return f"{shortened(models.name, 60)} cannot see pictures. {missed}"

    def _dismiss(self) -> None:
        self._dismissed.add(self._subject)
        self._refresh()
