"""The pop-up in which the user chooses the open chat's tools."""

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QLineEdit,
    QProgressBar,
    QTreeWidgetItem,
    QWidget,
)

from fireside.values.wording import count
from fireside_gui.state.tool_costs import ToolCosts
from fireside_gui.state.tools import Tools
from fireside_gui.tools.tool_list import Row, ToolList
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, is_enter, row
from fireside_gui.widgets.cards import facts, wrapping

_WIDTH, _HEIGHTS, _GAP = 440, range(360, 561), 4
_ABOUT_LINES, _ROWS_PER_SERVER = 2, 4
_Key = Qt.Key
_MOVES = (_Key.Key_Up, _Key.Key_Down, _Key.Key_PageUp, _Key.Key_PageDown)
_EDITS_OR_FOLDS = (_Key.Key_Left, _Key.Key_Right, _Key.Key_Space)


class ToolPicker(QFrame):
    """A search box over the list of tools, and what the chosen ones take of the context."""

    def __init__(self, button: QWidget, tools: Tools, costs: ToolCosts) -> None:
        super().__init__(button, Qt.WindowType.Popup)
        self._button, self._tools, self._costs = button, tools, costs
        self.query = QLineEdit(placeholderText="Find a tool")
        self.query.setAccessibleName("Find a tool")
        self.query.installEventFilter(self)
        self.list = ToolList(tools, costs)
        self.about = wrapping("", "hint")
        self.about.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.total, self.warning = Label(look="hint"), wrapping("", "problem")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Context that the tools take")
        self._none = Button("Use none", self._use_none, "link")
        manage = Button("Manage tools…", tools.dialog_requested.emit, "link")
        heading = row(Label("Tools for this chat", "heading"), STRETCH, Label("Tokens", "heading"))
        heading.setContentsMargins(4, 2, 6, 0)
        footer = column(self.about, self._bar, self.total, self.warning, margins=(4, 0, 4, 0))
        links = row(manage, STRETCH, self._none)
        parts = (self.query, heading, self.list, footer, links)
        self.setLayout(column(*parts, spacing=6, margins=(10, 10, 10, 8)))
        self.setProperty("look", "popup")
        self.setAccessibleName("Tools")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)  # Or its button would reopen it.
        self.query.textChanged.connect(self._search)
        self.list.typed.connect(self._type)
        self.list.currentItemChanged.connect(self._describe)
        self.list.itemEntered.connect(self._describe)
        tools.dialog_requested.connect(self.hide)
        tools.offer_changed.connect(self._refill)
        for signal in (tools.changed, tools.servers.changed, costs.changed):
            signal.connect(self._refresh)

    def pop_up(self) -> None:
        """Open above the button, as tall as its rows need and the window allows."""
        self._costs.set_watched(True)
        self.query.clear()
        self.list.clear()
        self._fill()
        self.about.ensurePolished()
        self.about.setFixedHeight(_ABOUT_LINES * self.about.fontMetrics().lineSpacing())
        rows = sum(1 + min(len(each.rows), _ROWS_PER_SERVER) for each in self.list.headings)
        around = self.sizeHint().height() - self.list.sizeHint().height()
        height = around + (rows + 1) * self.list.sizeHintForRow(0)
        corner, screen = self._button.mapToGlobal(QPoint()), self._button.screen()
        room = screen.availableGeometry()
        above = corner.y() - max(room.top(), self._button.window().geometry().top()) - 2 * _GAP
        height = max(_HEIGHTS[0], min(height, _HEIGHTS[-1], above))
        left = max(room.left(), min(corner.x(), room.right() - _WIDTH))
        self.setGeometry(left, max(room.top(), corner.y() - height - _GAP), _WIDTH, height)
        self.show()
        self.query.setFocus()
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._costs.set_watched(False)
        super().hideEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The keys that the search box has no use for work the list."""
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        is_spare = event.key() in _EDITS_OR_FOLDS and not self.query.text()
        if is_for_list := is_spare or event.key() in _MOVES or is_enter(event):
            self.list.keyPressEvent(event)
        return is_for_list

    def _type(self, event: QKeyEvent) -> None:
        self.query.setFocus()
        QApplication.sendEvent(self.query, event)

    def _use_none(self) -> None:
        self.query.setFocus()
        self._tools.choose(self._tools.chosen, False)

    def _refill(self) -> None:
        if self.isVisible():
            self._fill()

    def _fill(self) -> None:
        self.list.fill()
        self._search()

    def _search(self) -> None:
        if self.list.search(self.query.text()):
            self._describe(self.list.currentItem())
        else:
            self.about.setText("No tool has these words.")

    def _describe(self, item: QTreeWidgetItem | None) -> None:
        room = int((_ABOUT_LINES - 0.25) * (_WIDTH - 28))  # Wrapping wastes the end of a line.
        text = item.about if isinstance(item, Row) else ""
        elided = self.about.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, room)
        self.about.setText(elided)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        self.list.refresh()
        tools, costs = self._tools, self._costs
        used, context = len(tools.toolbox_for(tools.chosen)), costs.context
        total = costs.total if used else 0
        amount = f"{total:,} of {count(context, 'token')}" if context else count(total, "token")
        if costs.is_total_an_estimate:
            amount = f"about {amount} (an estimate)"
        self.total.setText(facts(count(used, "tool"), amount) if used else "No tool is chosen")
        self._bar.setMaximum(context or 1)
        self._bar.setValue(min(total, context))
        self._none.setVisible(bool(tools.chosen))
        self.warning.say(_warning(total, context))


def _warning(total: int, context: int) -> str:
    if not context or total <= context // 2:
        return ""
    if total >= context:
        return "They do not fit in the chat memory. Choose fewer, or enlarge it in the settings."
    return "They take over half of the chat memory, which leaves little for the chat."
