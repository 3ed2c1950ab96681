"""Find in this chat: which match is the current one, and where the matches are on the screen."""

import bisect
import itertools
from collections.abc import Callable, Iterator

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QAction, QKeySequence

from fireside.chats.records import Node
from fireside.values.errors import StorageError
from fireside_gui.chat.branch_search import BranchSearch, Match
from fireside_gui.chat.find_bar import FindBar
from fireside_gui.chat.text_painter import Highlight
from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.state.alerts import Alert
from fireside_gui.state.app_state import AppState
from fireside_gui.text import matching

_RECOUNT_MS = 400
_Standard = QKeySequence.StandardKey


class Finder(QObject):
    """Matches are counted in the whole branch, but located only in the parts that are painted."""

    def __init__(
        self, state: AppState, view: TranscriptView, lay_out: Callable[[int, bool], None]
    ) -> None:
        """`lay_out` puts a message into the document, unfolded if it is asked to."""
        super().__init__(view)
        self.bar = FindBar(view)
        self._state, self._view, self._lay_out = state, view, lay_out
        self._search = BranchSearch()
        self._phrase = ""
        self._matches: list[Match] = []
        self._current: Match | None = None
        self._current_place: tuple[int, int, matching.Found] | None = None
        """Its message, its part there and its place in that. Painting has no time to count."""
        self._due_step: int | None = None
        """How far to move once the count is done. 0 goes to the match nearest the view."""
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._count)
        view.matches_in = self._highlights
        self.bar.query.textChanged.connect(self._on_typed)
        self.bar.stepped.connect(self.step)
        self.bar.closed.connect(self._on_closed)
        state.chats.signals.opened.connect(self.bar.dismiss)
        state.chats.signals.changed.connect(self._on_changed)
        self._add_action("&Find in this chat", self.open, _Standard.Find, "Ctrl+F")
        self._add_action("Find &next", lambda: self.step(1), _Standard.FindNext, "F3")
        self._add_action(
            "Find pre&vious", lambda: self.step(-1), _Standard.FindPrevious, "Shift+F3"
        )

    def open(self) -> None:
        """Show the bar, with any selected words as the phrase."""
        if not self._view.isVisible():
            return
        selected = self._view.createMimeDataFromSelection().text().strip()
        self._view.clear_selection()
        if selected and "\n" not in selected:
            self.bar.query.setText(selected)
        self.bar.present()
        self._view.set_top_bar(self.bar)
        if not self._phrase:
            self._on_typed()

    def step(self, distance: int) -> None:
        if self.bar.isHidden():
            self.open()
        else:
            self._due_step = distance
            self._count()

    def _add_action(
        self, title: str, run: Callable[[], None], standard: _Standard, keys: str
    ) -> None:
        action, usual = QAction(title, self), QKeySequence(keys)
        action.setShortcuts(
            [usual, *(it for it in QKeySequence.keyBindings(standard) if it != usual)]
        )
        action.triggered.connect(lambda: run())
        self._view.addAction(action)

    def _on_typed(self) -> None:
        self._phrase = matching.folded(self.bar.query.text().replace(matching.FORMULA, ""))
        self._current, self._current_place, self._due_step = None, None, 0
        self._count()

    def _on_changed(self) -> None:
        if self._phrase and not self._timer.isActive():
            self._timer.start(_RECOUNT_MS)

    def _on_closed(self) -> None:
        self._timer.stop()
        self._search, self._phrase, self._matches, self._current = BranchSearch(), "", [], None
        self._view.set_top_bar(None)

    def _count(self) -> None:
        nodes = self._nodes() if self._phrase else []
        if not self._search.prepare(nodes):
            if self._due_step is not None:
                self.bar.count.setText("Searching…")
            self._timer.start(0)
            return
        self._matches = self._search.matches(nodes, self._phrase)
        step, self._due_step = self._due_step, None
        if self._matches and step is not None:
            self._go_to(self._after(self._current, step) if self._current else self._nearest())
        self.bar.count.setText(self._summary())
        if step is not None and self._phrase:
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self.bar, self._summary()))
        self._view.viewport().update()

    def _nodes(self) -> list[Node]:
        try:
            return self._state.chat.branch.whole()
        except StorageError as error:
            self._state.alerts.show(Alert(str(error)))
            return self._state.chat.branch.nodes

    def _summary(self) -> str:
        if not self._matches:
            return "No matches" if self._phrase else ""
        if self._current not in self._matches:
            return f"{len(self._matches):,} found"
        return f"{self._matches.index(self._current) + 1:,} of {len(self._matches):,}"

    def _after(self, match: Match, step: int) -> Match:
        """Return the next or the previous match, even if `match` itself has been deleted."""
        matches = self._matches
        at = bisect.bisect(matches, match) if step > 0 else bisect.bisect_left(matches, match) - 1
        return matches[at % len(matches)]

    def _nearest(self) -> Match:
        """Return the first match from the top of the view on, or else the last."""
        geometry, at = self._view.typesetter.geometry, 0
        if geometry.placed:
            top = geometry.index_at_height(geometry.view_top)
            message, part, _ = geometry.placed[top]
            first = Match(
                message, part.within != "reasoning" and part.kind not in ("name", "toggle"), 0
            )
            above = sum(1 for _ in self._located(first, before=top))
            at = bisect.bisect_left(self._matches, first._replace(number=above))
        return self._matches[min(at, len(self._matches) - 1)]

    def _go_to(self, match: Match) -> None:
        self._current, self._current_place = match, None
        for unfolds in (False, True):
            self._lay_out(match.message, unfolds)
            for index, found in itertools.islice(self._located(match), match.number, None):
                part = index - self._view.typesetter.indexes_of(match.message).start
                self._current_place = match.message, part, found
                self._view.bring_into_view(*self._range(index, found))
                return

    def _located(
        self, match: Match, before: int | None = None
    ) -> Iterator[tuple[int, matching.Found]]:
        """Yield the matches in the same reasoning or text as `match`, with their parts' indexes."""
        typesetter = self._view.typesetter
        for index in typesetter.indexes_of(match.message):
            if index == before:
                return
            if (typesetter.placed[index].part.within != "reasoning") == match.is_past_reasoning:
                yield from ((index, found) for found in self._found_in(index))

    def _found_in(self, index: int) -> Iterator[matching.Found]:
        this, *following = self._view.typesetter.placed[index : index + 2]
        return matching.matches(this.part, following[0].part if following else None, self._phrase)

    def _range(self, index: int, found: matching.Found) -> tuple[int, int]:
        position = self._view.typesetter.position
        return position(index, found.block, found.start), position(index, found.block, found.end)

    def _highlights(self, indexes: range) -> Iterator[Highlight]:
        if not self._phrase or not indexes:
            return
        typesetter = self._view.typesetter
        for index in range(max(0, indexes.start - 1), indexes.stop):
            for found in self._found_in(index):
                message = typesetter.placed[index].message
                place = message, index - typesetter.indexes_of(message).start, found
                yield Highlight(*self._range(index, found), is_strong=place == self._current_place)
