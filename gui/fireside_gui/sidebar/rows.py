"""Which rows the chat list has: headings, folders and chats, read a page at a time."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal

from fireside.chats.records import TRASH_DAYS, Folder, Listing
from fireside.values.wording import count
from fireside_gui.state.app_state import AppState
from fireside_gui.state.trash import days_left

Place = Literal["chats", "archive", "trash"]
Mark = Literal["", "Replying", "A call waits for your decision", "The reply failed"]
_PAGE, _FOLDER_PAGE = 40, 20
_EVERYTHING = 1 << 40
_AGES = ((0, "Today"), (1, "Yesterday"), (7, "Last 7 days"), (30, "Last 30 days"))


@dataclass(frozen=True)
class Row:
    """A line of the list. `key` is a chat's id, or the name of the folder that it is or extends."""

    kind: Literal["heading", "chat", "folder", "more"]
    text: str
    key: str = ""
    chat: Listing | None = None
    folder: Folder | None = None
    """The folder that it is, or is listed under."""
    detail: str = ""
    """A second line."""
    mark: Mark = ""

    @property
    def identity(self) -> tuple[str, str]:
        return self.kind, self.key


class RowSource:
    """Knows what the list is to show: a place or a search, and how much of it."""

    def __init__(self, state: AppState) -> None:
        self._chats, self._repository, self._alerts = state.chats, state.repository, state.alerts
        self._have_replied: set[str] = set()
        self.show("chats")

    def show(self, place: Place, query: str = "") -> None:
        self.place, self.query = place, query.strip()
        self.has_more = False
        """Whether there may be chats after the last row."""
        self._limit = _PAGE
        self._folder_limits = defaultdict[str, int](lambda: _FOLDER_PAGE)

    def read_more(self, folder: str = "") -> None:
        if folder:
            self._folder_limits[folder] *= 4
        else:
            self._limit *= 2

    def read_all(self) -> None:
        self._limit = _EVERYTHING
        self._folder_limits = defaultdict(lambda: _EVERYTHING)

    def rows(self) -> list[Row]:
        read, limit = self._repository.listing, self._limit
        marks = self._marks()
        if self.query:
            chats = self._chats.find(self.query, limit)
            rows = [Row("heading", "Results" if chats else "No chat has these words")]
            rows += (_row(each, marks, detail=_found(each)) for each in chats)
        elif self.place == "trash":
            chats = read(lambda reader: reader.in_trash(limit))
            rows = [Row("heading", f"Kept for {TRASH_DAYS} days" if chats else "It is empty")]
            rows += (
                _row(it, {}, detail=f"{count(max(days_left(it), 1), 'day')} left") for it in chats
            )
        elif self.place == "archive":
            chats = read(lambda reader: reader.in_archive(limit))
            rows = list(_by_date(chats, marks)) or [Row("heading", "It is empty")]
        else:
            chats = read(lambda reader: reader.in_folder("", limit))
            pinned = [_row(each, marks) for each in chats if each.pinned]
            rows = _under("Pinned", pinned) + _under("Folders", list(self._folders(marks)))
            rows += _by_date(chats[len(pinned) :], marks)
        self.has_more = len(chats) == limit
        return rows

    def _folders(self, marks: dict[str, Mark]) -> Iterator[Row]:
        marked = self._repository.listing(lambda it: list(filter(None, map(it.listed, marks))))
        of_folders = {each.folder: marks[each.id] for each in marked if not each.deleted}
        for folder in self._chats.filing.folders():
            mark = "" if folder.is_expanded else of_folders.get(folder.name, "")
            yield Row("folder", folder.name, folder.name, folder=folder, mark=mark)
            if folder.is_expanded:
                yield from self._inside(folder, marks)

    def _inside(self, folder: Folder, marks: dict[str, Mark]) -> Iterator[Row]:
        limit = self._folder_limits[folder.name]
        for chat in self._repository.listing(lambda reader: reader.in_folder(folder.name, limit)):
            yield _row(chat, marks, folder=folder)
        if folder.count > limit:
            yield Row("more", "Show more", folder.name, folder=folder)

    def _marks(self) -> dict[str, Mark]:
        """The open chat shows its own errors."""
        busy = self._chats.busy
        self._have_replied |= busy
        others = self._have_replied - {self._chats.current.record.id}
        marks: dict[str, Mark] = dict.fromkeys(busy, "Replying")
        for chat in filter(self._alerts.has_error, others - busy):
            marks[chat] = "The reply failed"
        for chat in self._chats.asking:
            marks[chat] = "A call waits for your decision"
        return marks


def _row(
    chat: Listing, marks: dict[str, Mark], *, folder: Folder | None = None, detail: str = ""
) -> Row:
    return Row("chat", chat.title, chat.id, chat, folder, detail, marks.get(chat.id, ""))


def _found(chat: Listing) -> str:
    return " · ".join(filter(None, ["Archived" if chat.archived else chat.folder, chat.excerpt]))


def _under(heading: str, rows: list[Row]) -> list[Row]:
    return [Row("heading", heading), *rows] if rows else []


def _by_date(chats: list[Listing], marks: dict[str, Mark]) -> Iterator[Row]:
    today = date.today()
    for heading, group in itertools.groupby(chats, lambda chat: _age(chat, today)):
        yield from _under(heading, [_row(each, marks) for each in group])


def _age(chat: Listing, today: date) -> str:
    day = date.fromtimestamp(chat.updated)
    return next((title for days, title in _AGES if (today - day).days <= days), f"{day:%B %Y}")
