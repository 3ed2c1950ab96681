"""The trash, which keeps deleted chats for a time."""

import math
import time
from collections.abc import Callable, Sequence

from fireside.chats.records import TRASH_DAYS, Listing
from fireside.chats.writer import ChatWriter
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.filing import ids_of, named

_DAY = 24 * 3600


def days_left(chat: Listing) -> int:
    """Return in how many days a chat in the trash is due to be erased."""
    return min(TRASH_DAYS, math.ceil(TRASH_DAYS - (time.time() - (chat.deleted or 0)) / _DAY))


class Trash:
    """Deletes, restores and erases chats. Those that are due go when the window opens or closes."""

    def __init__(
        self,
        repository: ChatRepository,
        alerts: Alerts,
        open_chat: Callable[[str], object],
        on_erased: Callable[[Sequence[str]], object],
    ) -> None:
        self._repository, self._alerts, self._open_chat = repository, alerts, open_chat
        self._on_erased = on_erased
        self._offer, self._offered = Alert(""), list[Listing]()
        self._has_erased = False
        self._erase_due()

    def chats(self) -> list[Listing]:
        return self._repository.listing(lambda reader: reader.in_trash())

    def put(self, chats: Sequence[Listing], was_open: str) -> None:
        """One Undo covers all deletions for as long as it shows. It reopens the chat `was_open`."""

        def undo() -> None:
            self.restore(offered)
            if was_open in ids_of(offered):
                self._open_chat(was_open)

        self._set_deleted(chats, True)
        earlier = self._offered if self._offer in self._alerts.shown else []
        offered = self._offered = [*earlier, *chats]
        self._alerts.dismiss(self._offer)
        self._offer = self._alerts.offer_undo(f"Moved {named(offered)} to the trash.", undo)

    def restore(self, chats: Sequence[Listing]) -> None:
        """Bring chats back to their folders, or to the archive."""
        self._set_deleted(chats, False)
        self._alerts.dismiss(self._offer)

    def erase(self, chats: Sequence[Listing]) -> None:
        """Rewriting the search index takes seconds with many chats, so that waits for `close`."""
        if chats:
            self._has_erased = True
            self._repository.save(
                lambda writer: writer.purge(ids_of(chats), optimizes=False), relists=True
            )
            self._on_erased(ids_of(chats))
            self._alerts.dismiss(self._offer)

    def close(self) -> None:
        self._erase_due()
        if self._has_erased:
            self._repository.save(lambda writer: writer.optimize_index())

    def _erase_due(self) -> None:
        if not self._repository.is_failing:
            self.erase([each for each in self.chats() if days_left(each) <= 0])

    def _set_deleted(self, chats: Sequence[Listing], is_deleted: bool) -> None:
        def change(writer: ChatWriter) -> None:
            for each in reversed(chats):  # The last one to be deleted is listed first.
                writer.set_deleted(each.id, is_deleted)

        self._repository.save(change, relists=True)
