"""The Tools dialog: the user's MCP servers, and the tools that may run without asking."""

import functools

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from fireside_gui.documents.names import listed
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.tool_server import ToolServer
from fireside_gui.state.tools import Tools
from fireside_gui.tools.grant_section import GrantSection
from fireside_gui.tools.server_card import ServerCard
from fireside_gui.tools.server_editor import ServerEditor
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, refill, row, scrolling
from fireside_gui.widgets.cards import wrapping
from fireside_gui.widgets.tab_order import Dialog

_ABOUT = (
    "An MCP server gives models more tools, such as web search or access to files. It starts when "
    "you use a chat that has its tools, and stops when you quit."
)


class ToolsDialog(Dialog):
    """A card for each server, and one for each grant."""

    def __init__(self, parent: QWidget, tools: Tools, repository: ChatRepository) -> None:
        super().__init__(parent)
        self._tools, self._servers = tools, tools.servers
        self.cards: dict[ToolServer, ServerCard] = {}
        self._list = column(spacing=6)
        self._grants = GrantSection(tools, repository)
        self._add = Button(
            "Add an MCP server…", lambda: self.adder.show(), "primary", icon_name="plus"
        )
        self._notice, self._problem = wrapping("", "hint"), wrapping("", "problem")
        self._undo = Button("Undo", self._servers.undo_removal, "link")
        content = column(
            *(Label("Servers", "heading"), wrapping(_ABOUT, "hint"), self._list),
            *(row(self._add, STRETCH), 10, self._grants, STRETCH),
            spacing=10,
            margins=(20, 18, 20, 0),
        )
        self._area = scrolling(content)
        footer = row(self._notice, self._problem, self._undo, STRETCH, Button("Close", self.reject))
        footer.setContentsMargins(20, 0, 20, 16)
        for words in (self._notice, self._problem):
            footer.setStretchFactor(words, 100)
        self.setLayout(column(self._area, footer))
        self.setWindowTitle("Tools – Fireside")
        self.resize_within_screen(640, 600)
        for signal in (tools.changed, tools.servers.changed):
            signal.connect(self._refresh)
        for signal in (tools.offer_changed, tools.grants_changed):
            signal.connect(self._refresh_grants)
        self.finished.connect(lambda: self._servers.forget_messages())

    @functools.cached_property
    def adder(self) -> ServerEditor:
        return self._editor(None)

    def present(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._servers.read_for_review()
        self._refresh()
        self._refresh_grants()
        self._add.setFocus()

    def _editor(self, server: ToolServer | None) -> ServerEditor:
        editor = ServerEditor(self, self._servers, server.config if server else None)
        editor.saved.connect(lambda name: QTimer.singleShot(50, self, lambda: self._reveal(name)))
        return editor

    def _edit(self, server: ToolServer) -> None:
        editor = self._editor(server)
        editor.saved.connect(editor.deleteLater)
        editor.show()

    def _reveal(self, name: str) -> None:
        """The focus goes to the command, and not to the button that a second Enter would press."""
        server = self._servers.all.get(name)
        if server and not server.is_trusted and (card := self.cards.get(server)):
            self.activateWindow()
            self._area.ensureWidgetVisible(card)
            card.command.setFocus()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        servers = self._servers
        if list(self.cards) != list(servers.all.values()):
            self._add.setFocus()  # The card that has the focus may be about to go.
            self.cards = {it: self.cards.get(it) or self._card(it) for it in servers.all.values()}
            refill(self._list, list(self.cards.values()))
        for card in self.cards.values():
            card.refresh()
        removed = servers.last_removed
        self._notice.say(f"Removed {listed([removed.name])}." if removed else servers.notice)
        self._undo.setVisible(removed is not None)
        self._problem.say(servers.problem[:400])

    def _card(self, server: ToolServer) -> ServerCard:
        return ServerCard(self._tools, server, functools.partial(self._edit, server))

    def _refresh_grants(self) -> None:
        if self.isVisible():
            self._grants.refresh()
