"""One collection in the Documents dialog."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtWidgets import QCheckBox, QFrame

from fireside.values.wording import count
from fireside_gui.documents.names import one_line
from fireside_gui.documents.opening import show_in_folder
from fireside_gui.documents.skipped_dialog import SkippedDialog
from fireside_gui.state.collection import Collection
from fireside_gui.state.collections import CollectionsState
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row
from fireside_gui.widgets.cards import Line, action, facts, wrapping


class CardActions(NamedTuple):
    """What a card leaves to the dialog, which says how it went."""

    locate: Callable[[Collection], object]
    rebuild: Callable[[Collection], object]
    remove: Callable[[Collection], object]


class CollectionCard(QFrame):
    """Its folder, how far its index is, and what can be done with it."""

    def __init__(
        self, collections: CollectionsState, collection: Collection, actions: CardActions
    ) -> None:
        super().__init__()
        self._collections, self._collection = collections, collection
        name = collection.name
        self._used = QCheckBox("Use in this chat")
        self._used.setAccessibleName(f"Use {name} in this chat")
        self._used.clicked.connect(lambda is_on: collections.choose(name, is_on))
        self._indexing = Activity(f"Progress of indexing {name}")
        self._embedding = Activity(f"Progress of the embeddings of {name}")
        self._finished, self._contents = Label("Finished", "good"), Line("", "hint")
        self._waiting, self._problem = wrapping("", "hint"), wrapping("", "problem")
        self._skipped = Button("", lambda: SkippedDialog(self, collections, name).show(), "link")
        self._show = action("Show folder", name, lambda: show_in_folder(collection.folder), "link")
        self._locate = action("Locate…", name, lambda: actions.locate(collection), "link")
        buttons = row(
            self._finished,
            self._contents,
            self._skipped,
            STRETCH,
            self._show,
            self._locate,
            action("Rebuild", name, lambda: actions.rebuild(collection), "link"),
            action("Remove", name, lambda: actions.remove(collection), "link"),
            spacing=6,
        )
        self.setLayout(
            column(
                row(Line(name, "strong"), STRETCH, self._used),
                Line(one_line(str(collection.folder)), "hint"),
                *(self._problem, self._indexing, buttons, self._embedding, self._waiting),
                spacing=2,
                margins=(16, 9, 10, 9),
            )
        )
        self.setProperty("look", "card")

    def refresh(self) -> None:
        collection, info = self._collection, self._collection.info
        is_indexing = collection.is_being_indexed
        self._used.setChecked(collection.name in self._collections.chosen)
        self._problem.say(collection.problem[:600])
        self._show.setVisible(not collection.problem)
        self._locate.setVisible(bool(collection.problem))
        self._indexing.setVisible(is_indexing)
        self._indexing.show_progress(collection.indexing, "Looking through the folder…")
        self._finished.setVisible(collection.is_complete and not collection.problem)
        self._contents.setText(_contents(collection))
        skipped = info.skipped if info and not is_indexing else 0
        self._skipped.setVisible(bool(skipped))
        self._skipped.relabel(f"{skipped:,} skipped")
        self._skipped.setAccessibleName(f"Show what was skipped in {collection.name}")
        self._embedding.setVisible(collection.embedding is not None)
        self._embedding.show_progress(collection.embedding, "")
        self._waiting.say(self._collections.embeddings.why_waiting(collection))


def _contents(collection: Collection) -> str:
    info = collection.info
    if collection.is_being_indexed:
        has_begun = collection.indexing and collection.indexing.done
        return "You can ask about it already" if has_begun else ""
    if not info:
        return ""
    if not info.files:
        return "No file could be read" if info.skipped else "It holds no files"
    amounts = facts(count(info.files, "file"), count(info.passages, "passage"))
    return f"Still searched: {amounts}" if collection.problem else amounts
