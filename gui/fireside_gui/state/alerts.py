"""The errors and notices that are shown above the composer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

MOST_SHOWN = 3
"""Of a chat's alerts. Those that stay, and offers to undo, are not counted."""
_UNDO = "Undo"
_EVERY_CHAT = ""


@dataclass(frozen=True)
class AlertAction:
    """A button in an alert."""

    label: str
    run: Callable[[], object]


@dataclass(frozen=True)
class Alert:
    """An error or a notice. Its `remedy` is a button, such as Undo or Try again."""

    text: str
    remedy: AlertAction | None = None
    is_error: bool = True
    stays: bool = False
    """Whether it shows in every chat, and outlasts the user's next action."""

    @property
    def offers_undo(self) -> bool:
        return self.remedy is not None and self.remedy.label == _UNDO


class _Entry(NamedTuple):
    alert: Alert
    chat: str


class Alerts(QObject):
    """Each chat's alerts, oldest first. One belongs to the open chat, unless another is named."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._entries: list[_Entry] = []
        self._open_chat = _EVERY_CHAT

    def __contains__(self, alert: Alert) -> bool:
        """Return whether an alert is still on offer, in whichever chat."""
        return any(each.alert is alert for each in self._entries)

    @property
    def shown(self) -> list[Alert]:
        return [it.alert for it in self._entries if it.chat in (_EVERY_CHAT, self._open_chat)]

    def has_error(self, chat: str) -> bool:
        return any(each.chat == chat and each.alert.is_error for each in self._entries)

    def open_chat(self, chat: str) -> None:
        self._open_chat = chat
        self.changed.emit()

    def show(self, alert: Alert, chat: str = "") -> None:
        """Add an alert. It replaces one with the same text, unless that offers Undo."""
        chat = _EVERY_CHAT if alert.stays else chat or self._open_chat
        beside = [each for each in self._entries if each.chat in (_EVERY_CHAT, chat)]
        replaced = [
            each for each in beside if each.alert.text == alert.text and not each.alert.offers_undo
        ]
        new = _Entry(alert, chat)
        kept = [*(each for each in beside if each not in replaced), new]
        counted = [each for each in kept if not (each.alert.stays or each.alert.offers_undo)]
        gone = replaced + counted[:-MOST_SHOWN]
        self._entries = [*(it for it in self._entries if it not in gone), new]
        self.changed.emit()

    def offer_undo(self, text: str, undo: Callable[[], object], chat: str = "") -> Alert:
        """Say what was done, with an Undo button that calls `undo`. Return the alert."""
        alert = Alert(text, AlertAction(_UNDO, undo), is_error=False)
        self.show(alert, chat)
        return alert

    def dismiss(self, alert: Alert) -> None:
        self._keep(lambda each: each.alert is not alert)

    def dismiss_notices(self) -> None:
        """Remove what is showing and only informs: no error, and nothing with a button."""
        for each in self.shown:
            if not (each.is_error or each.remedy or each.stays):
                self.dismiss(each)

    def clear(self) -> None:
        """Remove the open chat's alerts, but for those that are marked to stay."""
        self._keep(self._outlasts_an_action)

    def clear_all_chats(self) -> None:
        """Do `clear`, after a change such as another model, which outdates every chat's errors."""
        self._keep(
            lambda it: self._outlasts_an_action(it) and (it.alert.stays or it.alert.offers_undo)
        )

    def _outlasts_an_action(self, entry: _Entry) -> bool:
        return entry.alert.stays or entry.chat not in (_EVERY_CHAT, self._open_chat)

    def _keep(self, is_kept: Callable[[_Entry], bool]) -> None:
        self._entries = list(filter(is_kept, self._entries))
        self.changed.emit()
