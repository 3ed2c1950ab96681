"""The collections: adding and removing them, keeping their indexes current, and searching them."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from fireside.documents.collection_list import CollectionList
from fireside.documents.hits import Hit
from fireside.files.paths import data_folder
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError
from fireside.values.events import Progress
from fireside.values.wording import count
from fireside.values.work import Done
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.collection import Collection, Library, throttled
from fireside_gui.state.embeddings import Embeddings
from fireside_gui.state.setups import Setups

if TYPE_CHECKING:
    from fireside.documents.collections import CollectionInfo

_LONGEST_NAME = 80
_START_MS, _POLL_MS, _GROWTH_MS = 500, 3000, 2000
_RETRY_SECONDS = 30
_REST_PER_SCAN = 100  # So that looking for changes takes a hundredth of a core at most.


class CollectionsState(QObject):
    """Updates each collection on a thread of its own, and knows which the open chat uses.

    Folders are scanned, not watched: Qt's watcher misses a file that is written in place, and on
    Windows it keeps the user from renaming a folder.
    """

    changed = Signal()
    """A search could now have other results."""
    status_changed = Signal()
    dialog_requested = Signal()

    def __init__(self, parent: QObject, backend: Backend, alerts: Alerts, setups: Setups) -> None:
        super().__init__(parent)
        self.all: dict[str, Collection] = {}
        self.are_all_shown = False
        """Whether the user is looking at all collections, and not only at the open chat's."""
        self._backend, self._alerts, self._setups = backend, alerts, setups
        self._library = Library()
        self._is_replying = False
        self.embeddings = Embeddings(self, backend, self._library, lambda: self.all.values())
        self._growth = QTimer(self, singleShot=True, interval=_GROWTH_MS)
        self._growth.timeout.connect(self.changed)
        self._poll = QTimer(self, interval=_POLL_MS)
        self._poll.timeout.connect(self._look_for_changes)
        self._start = QTimer(self, singleShot=True, interval=_START_MS)
        self._start.timeout.connect(self.refresh)
        self.embeddings.progressed.connect(self._on_growth)
        self.embeddings.changed.connect(self.status_changed)
        self._chosen: tuple[str, ...] = ()
        setups.changed.connect(self._on_setup)
        setups.opened.connect(lambda: self._update_all(self.chosen))

    @property
    def chosen(self) -> tuple[str, ...]:
        """The names of the open chat's collections. Some may no longer exist."""
        return self._setups.current.collections

    def existing(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return those of the names that can be searched. Any thread may call this."""
        return tuple(name for name in names if name in self.all)

    def search(self, names: Sequence[str], query: str, limit: int, cancel: Cancel) -> list[Hit]:
        """Search those of the collections that exist. Any thread may call this."""
        names = self.existing(names)
        return self._library.search(names, query, limit, cancel) if names else []

    def start(self) -> None:
        """Learn the names now, and update the indexes once the window is up."""
        self._relist()
        self._start.start()
        self._poll.start()

    def refresh(self) -> None:
        """Take in what has changed: in the folders, or through the terminal."""
        self._relist()
        self._update_all(self.all)
        self.embeddings.refresh()

    def on_activated(self) -> None:
        """The user is back, perhaps from changing a file."""
        if not self._start.isActive():
            self._relist()
            self._update_all(self._in_view)
            self.embeddings.refresh()

    def set_replying(self, is_replying: bool) -> None:
        self._is_replying = is_replying
        self.embeddings.set_replying(is_replying)

    def choose(self, name: str, is_used: bool) -> None:
        """Have the open chat use a collection, or not."""
        if is_used != (name in self.chosen):
            others = tuple(each for each in self.chosen if each != name)
            self._setups.change(collections=(*others, name) if is_used else others)

    def add(self, folder: Path, name: str = "") -> str:
        """Index a folder, unless it is a collection already. Return its name, or raise."""
        self._relist()
        name = name or self._name_for(folder.resolve())
        self._library().add(folder, name)
        self._relist()
        self.all[name].is_awaited = self.all[name].info is None
        self._update(self.all[name])
        return name

    def add_to_chat(self, folder: Path) -> None:
        """Add a folder, and have the open chat use it."""
        try:
            self.choose(self.add(folder), True)
        except FiresideError as error:
            self._alerts.show(Alert(str(error)))

    def remove(self, name: str) -> None:
        """Delete a collection's index. Other chats that use it will say that it is gone."""
        self._stop(self.all[name])
        self._library().remove(name)
        self._relist()
        self.choose(name, False)

    def rebuild(self, name: str) -> None:
        old = self.all[name]
        self._stop(old)
        self._library().rebuild(name)
        self.all = self.all | {name: Collection(name, old.folder, is_awaited=True)}
        self._update(self.all[name])
        self.changed.emit()

    def list_skipped(self, name: str, listener: Listener) -> Callable[[], None]:
        """Answer with each skipped file and the reason. Return the call that withdraws this."""
        ticket = self._backend.spawn(lambda _, send: send(self._library().skipped(name)), listener)
        return lambda: self._backend.abandon(ticket)

    def close(self) -> None:
        for timer in (self._start, self._poll, self._growth):
            timer.stop()
        self.embeddings.close()

    @property
    def _in_view(self) -> Iterable[str]:
        return self.all if self.are_all_shown else self.chosen

    def _name_for(self, folder: Path) -> str:
        if same := next((each for each in self.all.values() if each.folder == folder), None):
            return same.name
        stem = "".join(filter(str.isprintable, folder.name))[:_LONGEST_NAME].strip() or "Documents"
        names = itertools.chain([stem], (f"{stem} {number}" for number in itertools.count(2)))
        return next(name for name in names if name not in self.all)

    def _relist(self) -> None:
        try:
            entries = CollectionList(data_folder()).entries()
        except FiresideError as error:
            self._alerts.show(Alert(str(error)))
            return
        known = {(each.name, each.folder): each for each in self.all.values()}
        listed = {
            name: known.pop((name, entry.folder), Collection(name, entry.folder))
            for name, entry in sorted(entries.items(), key=lambda item: item[0].casefold())
        }
        for gone in known.values():
            self._stop(gone)
        if listed != self.all:
            self.all = listed  # Never changed in place, since other threads read it.
            self.changed.emit()
            self.status_changed.emit()

    def _on_setup(self) -> None:
        before, self._chosen = self._chosen, self.chosen
        if before != self.chosen:
            self._update_all(name for name in self.chosen if name not in before)
            self.changed.emit()
            self.status_changed.emit()

    def _look_for_changes(self) -> None:
        is_active = QGuiApplication.applicationState() == Qt.ApplicationState.ApplicationActive
        if (is_active or self.are_all_shown) and not self._is_replying:
            for each in (self.all[name] for name in self.existing(self._in_view)):
                if not each.ticket and each.next_scan <= time.monotonic():
                    self._update(each)

    def _update_all(self, names: Iterable[str]) -> None:
        if not self._start.isActive():
            for name in self.existing(names):
                self._update(self.all[name])

    def _update(self, collection: Collection) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            collections = self._library()
            if is_first:
                send(collections.info(name))
            began = time.monotonic()
            if has_changed := collections.update(name, cancel, throttled(send)):
                began = time.monotonic()
            collection.next_scan = began + _REST_PER_SCAN * (time.monotonic() - began)
            send(collections.info(name))
            send(has_changed)

        name, is_first = collection.name, collection.info is None
        collection.is_stale = collection.ticket is not None
        if not collection.ticket:
            listener = functools.partial(self._on_answer, collection)
            collection.ticket = self._backend.spawn(job, listener)
            self.status_changed.emit()

    def _stop(self, collection: Collection) -> None:
        self._backend.abandon(collection.ticket)
        collection.ticket = collection.indexing = None
        self.embeddings.stop(collection)

    def _on_answer(
        self, collection: Collection, answer: "CollectionInfo | Progress | bool | Done"
    ) -> None:
        match answer:
            case Progress(done=done, total=total):
                collection.indexing = answer if done < total else None
                if collection.indexing:
                    self._on_growth()
            case bool(has_changed):
                if has_changed:
                    self.changed.emit()
            case Done(error):
                self._finish(collection, None if isinstance(error, CancelledError) else error)
            case _:
                collection.info = answer
        self.status_changed.emit()

    def _finish(self, collection: Collection, error: FiresideError | None) -> None:
        collection.ticket = collection.indexing = None
        collection.problem = str(error or "")
        if error:
            collection.next_scan = time.monotonic() + _RETRY_SECONDS
        if collection.is_awaited and collection.is_complete and (info := collection.info):
            collection.is_awaited = False
            skipped = f", and {info.skipped:,} skipped" if info.skipped else ""
            text = f"Finished indexing “{info.name}”: {count(info.files, 'file')} read{skipped}."
            remedy = AlertAction("Show", self.dialog_requested.emit)
            self._alerts.show(Alert(text, remedy, is_error=False))
        if collection.is_stale:
            self._update(collection)
        self.embeddings.go_on()

    def _on_growth(self) -> None:
        if not self._growth.isActive():
            self._growth.start()
