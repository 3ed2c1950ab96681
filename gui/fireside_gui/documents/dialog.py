"""The Documents dialog: the collections, and the model that searches them by meaning."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDropEvent, QHideEvent, QShowEvent
from PySide6.QtWidgets import QFileDialog, QWidget

from fireside.values.errors import FiresideError
from fireside_gui.documents.collection_card import CardActions, CollectionCard
from fireside_gui.documents.embedding_card import EmbeddingCard
from fireside_gui.documents.names import shortened
from fireside_gui.state.collection import Collection
from fireside_gui.state.collections import CollectionsState
from fireside_gui.widgets.basic import (
    STRETCH,
    Button,
    Label,
    column,
    local_files,
    refill,
    row,
    scrolling,
)
from fireside_gui.widgets.cards import wrapping
from fireside_gui.widgets.tab_order import Dialog

_ABOUT = (
    "Add a folder, or drop one here, and ask about its files at once. Fireside only reads the "
    "folder, follows its changes, and keeps its index on this computer."
)


def ask_for_folder(parent: QWidget) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, "Add a folder of documents", str(Path.home()))
    return Path(name) if name else None


class DocumentsDialog(Dialog):
    """A card for each collection. A folder that is added here is used by the open chat."""

    def __init__(self, parent: QWidget, collections: CollectionsState) -> None:
        super().__init__(parent)
        self._collections = collections
        self._cards: dict[Collection, CollectionCard] = {}
        self._removed: tuple[Collection, bool] | None = None
        """The collection that Undo brings back, and whether the open chat used it."""
        self._list = column(spacing=6)
        self._embedding = EmbeddingCard(collections.embeddings)
        self._add = Button("Add a folder…", self._ask, "primary", icon_name="folder-plus")
        self._notice, self._problem = wrapping("", "hint"), wrapping("", "problem")
        self._undo = Button("Undo", self._bring_back, "link")
        content = column(
            *(Label("Collections", "heading"), wrapping(_ABOUT, "hint"), self._list),
            *(row(self._add, STRETCH), 10, Label("Search by meaning", "heading"), self._embedding),
            STRETCH,
            spacing=10,
            margins=(20, 18, 20, 0),
        )
        close = Button("Close", self.reject)
        footer = row(self._notice, self._problem, self._undo, STRETCH, close)
        footer.setContentsMargins(20, 0, 20, 16)
        for words in (self._notice, self._problem):
            footer.setStretchFactor(words, 100)
        self.setLayout(column(scrolling(content), footer))
        self.setWindowTitle("Documents – Fireside")
        self.setAcceptDrops(True)
        self.resize_within_screen(640, 560)
        collections.status_changed.connect(self._refresh)

    def present(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._collections.are_all_shown = True
        self._collections.refresh()
        self._say()
        self._refresh()
        self._add.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self._collections.are_all_shown = False
        super().hideEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(local_files(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        for folder in local_files(event.mimeData()):
            self._take(folder)

    def _ask(self) -> None:
        if folder := ask_for_folder(self):
            self._take(folder)

    def _take(self, folder: Path, name: str = "", *, is_used: bool = True) -> None:
        collections = self._collections
        self._attempt(lambda: collections.choose(collections.add(folder, name), is_used))

    def _locate(self, collection: Collection) -> None:
        """Point a collection at the place that its folder has moved to."""
        if folder := ask_for_folder(self):
            self._attempt(lambda: self._collections.add(folder, collection.name))

    def _rebuild(self, collection: Collection) -> None:
        self._add.setFocus()  # Its card is about to go.
        self._attempt(lambda: self._collections.rebuild(collection.name))

    def _remove(self, collection: Collection) -> None:
        def remove() -> None:
            self._removed = collection, collection.name in self._collections.chosen
            self._collections.remove(collection.name)
            self._say(f"Removed “{shortened(collection.name)}”. Its files are untouched.")
            self._undo.setFocus()

        self._attempt(remove)

    def _bring_back(self) -> None:
        if self._removed:
            collection, was_used = self._removed
            self._add.setFocus()
            self._take(collection.folder, collection.name, is_used=was_used)

    def _attempt(self, change: Callable[[], object]) -> None:
        self._say()
        try:
            change()
        except FiresideError as error:
            self._say(problem=str(error)[:300])

    def _say(self, undoable: str = "", *, problem: str = "") -> None:
        self._notice.say(undoable)
        self._undo.setVisible(bool(undoable))
        self._problem.say(problem)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        collections = self._collections
        if list(self._cards) != list(collections.all.values()):
            actions = CardActions(self._locate, self._rebuild, self._remove)
            self._cards = {
                each: self._cards.get(each) or CollectionCard(collections, each, actions)
                for each in collections.all.values()
            }
            refill(self._list, list(self._cards.values()))
        for card in self._cards.values():
            card.refresh()
        self._embedding.refresh()
