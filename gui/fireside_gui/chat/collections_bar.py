"""The notice by the composer that a chat's collection cannot give full answers."""

from PySide6.QtWidgets import QWidget

from fireside.values.wording import count
from fireside_gui.documents.names import listed
from fireside_gui.state.collections import CollectionsState
from fireside_gui.widgets.activity import Activity
from fireside_gui.widgets.basic import Button, column, frame, row
from fireside_gui.widgets.cards import facts, wrapping


class CollectionsBar(QWidget):
    """Says which of them is still being indexed, cannot be read, or no longer exists."""

    def __init__(self, collections: CollectionsState) -> None:
        super().__init__()
        self._collections = collections
        self._indexing = Activity("Progress of the indexing")
        self._text = wrapping("", "")
        self._forget = Button("Stop using it", self._stop_using, "link")
        manage = Button("Documents…", collections.dialog_requested.emit, "link")
        notice = row(self._text, self._forget, manage, spacing=4, margins=(14, 8, 6, 8))
        notice.setStretch(0, 1)
        self._notice = frame(notice, "alert")
        self._troubled = ""
        self.setLayout(column(self._notice, self._indexing))
        collections.status_changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        known, chosen = self._collections.all, self._collections.chosen
        used = [known[name] for name in chosen if name in known]
        unfinished = [each for each in used if each.is_being_indexed]
        self._troubled, text = self._trouble()
        self._text.setText(text[:400])
        self._notice.setVisible(bool(text))
        self._indexing.setVisible(bool(unfinished))
        self.setVisible(bool(text or unfinished))
        if unfinished:
            at = unfinished[0].indexing
            self._indexing.show_progress(at, "")
            amount = f"{at.done:,} of {count(at.total, 'file')}" if at else ""
            doing = f"Still indexing {listed([each.name for each in unfinished])}"
            self._indexing.label.setText(
                facts(doing, amount, "you can ask already" if at and at.done else "")
            )

    def _trouble(self) -> tuple[str, str]:
        """Return the name of the first collection that has a fault, and what to say of it."""
        known, chosen = self._collections.all, self._collections.chosen
        for name in chosen:
            each, quoted = known.get(name), listed([name])
            if each is None:
                return name, f"The collection {quoted} no longer exists, so it is not searched."
            if each.problem:
                return name, f"{quoted} may be out of date. {each.problem}"
            if each.is_complete and each.info and not each.info.files:
                return name, f"{quoted} has no file that can be read."
        return "", ""

    def _stop_using(self) -> None:
        self._collections.choose(self._troubled, False)
