"""The list in which the open chat's tools are ticked."""

from collections.abc import Iterator

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter
from PySide6.QtWidgets import QHeaderView, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from fireside_gui.documents.names import one_line
from fireside_gui.state.tool_costs import ToolCosts
from fireside_gui.state.tool_server import ToolServer
from fireside_gui.state.tools import Tools
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font
from fireside_gui.tools.names import server_title, state_of, tool_title
from fireside_gui.widgets.basic import is_enter

_NAME, _COST = 0, 1
_MOST_UNFOLDED = 8
_LONGEST_DESCRIPTION = 2000
_Check = Qt.CheckState


class Row(QTreeWidgetItem):
    """A tool, or a heading with the `keys` of all the tools under it."""

    def __init__(self, title: str, keys: tuple[str, ...], about: str) -> None:
        super().__init__([title])
        self.keys = keys
        self.server: ToolServer | None = None
        self.rows: list[Row] = []
        self.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
        self.describe(about)
        self.setTextAlignment(_COST, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setForeground(_COST, QColor(colors().quiet))
        self.setFont(_COST, font(-2))

    @property
    def shown_keys(self) -> tuple[str, ...]:
        """Under a search, a heading stands only for the tools that were found."""
        return tuple(it.keys[0] for it in self.rows if not it.isHidden()) or self.keys

    def describe(self, about: str) -> None:
        self.about = one_line(about[:_LONGEST_DESCRIPTION])
        self.setData(_NAME, Qt.ItemDataRole.AccessibleDescriptionRole, self.about)

    def matches(self, words: list[str], heading: str = "") -> bool:
        text = f"{heading} {self.text(_NAME)} {self.about}".casefold()
        return all(word in text for word in words)


class ToolList(QTreeWidget):
    """The tools by server, each with its cost. A click, Space or Enter ticks a row."""

    typed = Signal(QKeyEvent)

    def __init__(self, tools: Tools, costs: ToolCosts) -> None:
        super().__init__(columnCount=2)
        self._tools, self._costs = tools, costs
        self.headings: list[Row] = []
        self.setAccessibleName("Tools for this chat")
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(18)
        self.setExpandsOnDoubleClick(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setMouseTracking(True)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(_COST, QHeaderView.ResizeMode.ResizeToContents)
        self.itemClicked.connect(self._toggle)
        self.itemDoubleClicked.connect(self._toggle)  # Qt reports no click for the second of two.

    def rows(self) -> Iterator[Row]:
        for heading in self.headings:
            yield from (heading, *heading.rows)

    def fill(self) -> None:
        """List the tools anew, and stay on the current row if it is still there."""
        current = self.currentItem()
        was_at = current.keys if isinstance(current, Row) else None
        self.clear()
        self.headings = list(self._headings())
        bold = font()
        bold.setWeight(bold.Weight.DemiBold)
        for heading in self.headings:
            heading.setFont(_NAME, bold)
            heading.addChildren(heading.rows)
            self.addTopLevelItem(heading)
        self.setCurrentItem(next((it for it in self.rows() if it.keys == was_at), self.headings[0]))
        self.refresh()

    def refresh(self) -> None:
        """Show the ticks and the costs, or the state of a server that has no working tools."""
        chosen, offered, costs = set(self._tools.chosen), self._tools.offered, self._costs
        for row in self.rows():
            if keys := set(row.shown_keys):
                some = _Check.PartiallyChecked if chosen & keys else _Check.Unchecked
                row.setCheckState(_NAME, _Check.Checked if chosen >= keys else some)
            if server := row.server:
                row.describe(server.problem or server.config.description)
            if server and (server.problem or not server.offered):
                row.setText(_COST, state_of(server))
            elif tools := [offered[key].tool for key in keys if key in offered]:
                sign = "≈ " if any(map(costs.is_estimate, tools)) else ""
                row.setText(_COST, f"{sign}{sum(map(costs.of, tools)):,}")

    def search(self, text: str) -> bool:
        """Show the tools that have all of these words. Return whether there are any."""
        words = text.casefold().split()
        for heading in self.headings:
            for row in heading.rows:
                row.setHidden(not row.matches(words, heading.text(_NAME)))
            heading.setHidden(bool(words) and all(map(Row.isHidden, heading.rows)))
            heading.setExpanded(bool(words) or len(heading.rows) <= _MOST_UNFOLDED)
        self.refresh()
        found = [row for it in self.headings for row in it.rows if not row.isHidden()]
        if words and found:
            named = (it for it in found if words[0] in it.text(_NAME).casefold())
            self.setCurrentItem(next(named, found[0]))
        return bool(found)

    def drawRow(  # noqa: N802
        self,
        painter: QPainter,
        options: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        """The current row always has the focus ring, since the search box's keys reach it."""
        super().drawRow(painter, options, index)
        if self.itemFromIndex(index) is self.currentItem():
            ring = QRectF(options.rect).adjusted(0.5, 0.5, -0.5, -0.5)
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colors().accent))
            painter.drawRoundedRect(ring, 4, 4)
            painter.restore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event) or event.key() == Qt.Key.Key_Space:
            self._toggle(self.currentItem())
        elif event.key() == Qt.Key.Key_Backspace or (event.text() and event.text().isprintable()):
            self.typed.emit(event)
        else:
            super().keyPressEvent(event)

    def _toggle(self, row: QTreeWidgetItem | None) -> None:
        if not isinstance(row, Row) or row.isHidden():
            return
        if keys := row.shown_keys:
            self._tools.choose(keys, not {*keys} <= {*self._tools.chosen})
        else:
            self._tools.dialog_requested.emit()

    def _headings(self) -> Iterator[Row]:
        tools = self._tools
        for server, offered in tools.by_server.items():
            heading = Row(
                server_title(server), tuple(it.key for it in offered), "They need no set-up."
            )
            heading.server = tools.servers.all.get(server)
            heading.rows = [
                Row(tool_title(it.key, server), (it.key,), it.tool.description) for it in offered
            ]
            yield heading
        if missing := tools.missing:
            about = "This chat has chosen it, but no server offers it now."
            heading = Row("Not available", missing, "The model is not told of these.")
            heading.rows = [Row(one_line(key), (key,), about) for key in missing]
            yield heading
