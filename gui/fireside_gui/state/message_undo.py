"""The offer to bring deleted messages back."""

import functools
from collections.abc import Callable

from fireside.values.wording import count
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.branch import Removed
from fireside_gui.state.chat import Chat


class MessageUndo:
    """One Undo covers all of a chat's deletions since it appeared: they come back only in order."""

    def __init__(self, alerts: Alerts, current: Callable[[], Chat]) -> None:
        self._alerts, self._current = alerts, current
        self._offers: dict[str, tuple[Alert, list[Removed]]] = {}

    def offer(self, chat: str, removed: Removed) -> None:
        def undo() -> None:
            current = self._current()  # An alert shows only in its own chat.
            for each in reversed(removals):
                current.stop(then=functools.partial(current.branch.put_back, each))

        alert, earlier = self._offers.get(chat, (Alert(""), []))
        removals = [*(earlier if alert in self._alerts else ()), removed]
        text = f"Deleted {count(sum(len(each.nodes) for each in removals), 'message')}."
        if len(removals) == 1 and removed.in_trash:
            followers = count(len(removed.nodes) - 1, "message")
            text = f"Moved this version, and the {followers} that followed it, to the trash."
        self._alerts.dismiss(alert)
        self._offers[chat] = self._alerts.offer_undo(text, undo, chat), removals
