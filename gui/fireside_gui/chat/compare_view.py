"""The versions of a reply side by side, in the transcript's place."""

import functools

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QResizeEvent, QShortcut
from PySide6.QtWidgets import QSizePolicy

from fireside.chats.records import Node
from fireside.values.parts import Document, Image
from fireside_gui.chat.transcript import Transcript
from fireside_gui.chat.transcript_view import TranscriptView
from fireside_gui.chat.version_column import VersionColumn, title_of
from fireside_gui.documents.names import listed, one_line
from fireside_gui.state.app_state import AppState
from fireside_gui.state.comparison import Comparison
from fireside_gui.state.picking import pick
from fireside_gui.state.variants import MOST_VARIANTS
from fireside_gui.widgets.basic import Button, column, refill, row, tooltip
from fireside_gui.widgets.cards import facts, wrapping
from fireside_gui.widgets.tab_order import TabOrdered, order_tabs

_NARROWEST_COLUMN, _MARGIN = 218, 14
_LONGEST_QUESTION, _MOST_TABS = 2000, 7


class CompareView(TabOrdered):
    """Shows as many columns as fit, from two to four. The versions used last get them."""

    def __init__(self, state: AppState, transcript: Transcript) -> None:
        super().__init__()
        self._state, self._transcript = state, transcript
        self._comparison: Comparison | None = None
        self._was_writing = False
        self._columns: dict[int, VersionColumn] = {}
        self._by_last_use: list[int] = []
        """The number of each version. The keys act on the first."""
        self._tabs: list[Button] = []
        self.question, self.status = wrapping("", "question"), wrapping("", "hint")
        self._withdraw = Button("Withdraw", self._withdraw_queued, "link")
        self._places, self._tab_row = row(spacing=8), row(spacing=4)
        close = Button(
            "", lambda: state.chat.stop(), "flat", icon_name="close", name="Close the comparison"
        )
        self.question.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.status.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        head, foot = row(self.question, close), row(self._tab_row, self.status, self._withdraw)
        body = column(head, self._places, foot, margins=(_MARGIN, 10, _MARGIN, 2))
        body.setStretchFactor(self._places, 1)
        self.setLayout(body)
        self.setAccessibleName("Comparison")
        for number in range(1, 10):
            shortcut = QShortcut(f"Ctrl+{number}", self)
            shortcut.activated.connect(functools.partial(self._pick, number))
        signals = state.chats.signals
        signals.status_changed.connect(self._refresh)
        soon = QTimer(self, singleShot=True, interval=0)  # Once for all the pieces of a frame.
        soon.timeout.connect(self._refresh)
        signals.versions_changed.connect(soon.start)
        transcript.moved.connect(self._follow_zoom)
        self._refresh()

    @property
    def columns(self) -> list[VersionColumn]:
        """Those that are showing, from left to right."""
        return [self._columns[each] for each in self._shown]

    @property
    def texts(self) -> list[TranscriptView]:
        return [each.text for each in self.columns]

    def do(self, action: str) -> None:
        """Do an action of the Message menu on the current column, if it has a meaning here."""
        number = self._by_last_use[0]
        current = self._columns[number]
        actions = {
            "previous": lambda: self._go_to(number - 1),
            "next": lambda: self._go_to(number + 1),
            "copy": current.text.copy_answer,
            "fold": current.text.toggle_folds,
            "details": current.show_details,
        }
        if action in actions:
            actions[action]()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._refresh()

    @property
    def _shown(self) -> list[int]:
        fitting = (self.width() - 2 * _MARGIN) // _NARROWEST_COLUMN
        return sorted(self._by_last_use[: min(max(2, fitting), MOST_VARIANTS)])

    def _refresh(self) -> None:
        chat = self._state.chat
        if chat.comparison is not self._comparison:
            self._open(chat.comparison)
        if not (comparison := self._comparison):
            return
        self._arrange(comparison)
        for each in self.columns:
            each.refresh()
        question = _summary(comparison.question)
        room = 2 * (self.width() - 160)  # For two lines, with what wrapping wastes.
        self.question.setText(
            self.fontMetrics().elidedText(question, Qt.TextElideMode.ElideRight, room)
        )
        self.question.setToolTip(tooltip(question))
        self.status.setText(" ".join([self._advice(comparison), *comparison.notes]))
        self._withdraw.setVisible(bool(chat.outbox.queued))
        if self._was_writing and not comparison.is_writing:
            text = f"All versions have ended. {self.status.text()}"
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))
        self._was_writing = comparison.is_writing

    def _advice(self, comparison: Comparison) -> str:
        if comparison.picked:
            return "The chat goes on as soon as your pick has ended."
        if self._state.chat.outbox.queued:
            return "Your message is sent once you pick a version."
        return "Pick a version to go on from. The others are kept."

    def _open(self, comparison: Comparison | None) -> None:
        """New versions come first, or else the one that the chat shows, and then their nearest."""
        self._comparison, self._was_writing = comparison, False
        refill(self._places, [])
        for each in self._columns.values():
            each.deleteLater()
        versions, branch = comparison.versions if comparison else [], self._state.chat.branch
        numbers = range(1, len(versions) + 1)
        new = numbers[len(versions) - len(comparison.new) :] if comparison else numbers
        showing = (at for at, it in enumerate(versions, 1) if branch.find(it.nodes[-1].id))
        first = new[0] if new else next(showing, 1)
        self._columns = {}
        self._by_last_use = sorted(numbers, key=lambda it: (it not in new, abs(it - first)))
        self._tabs = list(map(self._tab, numbers))
        refill(self._tab_row, [*self._tabs])

    def _tab(self, number: int) -> Button:
        tab = Button(str(number), lambda: self._go_to(number), "tab", name=f"Show version {number}")
        tab.setCheckable(True)
        return tab

    def _arrange(self, comparison: Comparison) -> None:
        shown = self._shown
        for number in shown:
            if number not in self._columns:
                self._columns[number] = self._column(comparison, number)
                self._places.insertWidget(
                    sorted(self._columns).index(number), self._columns[number], 1
                )
                order_tabs(self)
        for number, each in self._columns.items():
            each.setVisible(number in shown)
            each.set_current(number == self._by_last_use[0])
        nearest = sorted(self._by_last_use, key=lambda it: abs(it - self._by_last_use[0]))
        offered = {*shown, *nearest[:_MOST_TABS]} if len(shown) < len(self._tabs) else ()
        for number, (tab, version) in enumerate(
            zip(self._tabs, comparison.versions, strict=True), 1
        ):
            tab.setVisible(number in offered)
            tab.setChecked(number in shown)
            tab.setToolTip(tooltip(f"Version {number}: {title_of(version)}"))

    def _column(self, comparison: Comparison, number: int) -> VersionColumn:
        made = VersionColumn(
            comparison, number, self._transcript.assets, lambda: self._pick(number)
        )
        made.text.set_zoom(self._zoom)
        made.text.focused.connect(lambda: self._use(number))
        return made

    def _use(self, number: int) -> None:
        self._by_last_use.sort(key=lambda it: it != number)
        self._refresh()

    def _go_to(self, number: int) -> None:
        if number in self._by_last_use:
            self._use(number)
            self._columns[number].text.setFocus()

    def _pick(self, number: int) -> None:
        if self._comparison and number in self._by_last_use:
            pick(self._state, self._comparison.versions[number - 1])

    def _withdraw_queued(self) -> None:
        for each in reversed(self._state.chat.outbox.queued.copy()):
            self._state.chat.withdraw(each)

    @property
    def _zoom(self) -> int:
        return self._transcript.typesetter.styles.zoom

    def _follow_zoom(self) -> None:
        for each in self._columns.values():
            if each.text.typesetter.styles.zoom != self._zoom:
                each.text.set_zoom(self._zoom)


def _summary(question: Node | None) -> str:
    if not question:
        return "Versions of a reply"
    files = [it.name for it in question.message.parts if isinstance(it, Document | Image)]
    attached = f"Attached: {listed(files)}" if files else ""
    return facts(one_line(question.text[:_LONGEST_QUESTION]), attached)
