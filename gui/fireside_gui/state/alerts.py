"""The errors and notices that are shown above the composer."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

_MOST_EARLIER = 2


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
    """Whether it outlasts the user's next action."""


class Alerts(QObject):
    """The alerts that are showing, oldest first."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.shown: list[Alert] = []

    def show(self, alert: Alert) -> None:
        """Add an alert. It replaces one with the same text, unless that has an offer like Undo."""
        others = [
            each
            for each in self.shown
            if each.text != alert.text or (each.remedy and not each.is_error)
        ]
        surplus = [each for each in others if not each.stays][:-_MOST_EARLIER]
        self.shown = [*(each for each in others if each not in surplus), alert]
        self.changed.emit()

    def offer_undo(self, text: str, undo: Callable[[], object]) -> Alert:
        """Say what was done, with an Undo button that calls `undo`. Return the alert."""
        alert = Alert(text, AlertAction("Undo", undo), is_error=False)
        self.show(alert)
        return alert

    def dismiss(self, alert: Alert) -> None:
        self.shown = [each for each in self.shown if each is not alert]
        self.changed.emit()

    def clear(self) -> None:
        """Remove all alerts but those that are marked to stay."""
        self.shown = [each for each in self.shown if each.stays]
        self.changed.emit()
