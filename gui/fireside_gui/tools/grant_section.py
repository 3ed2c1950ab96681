"""The tools that may run without asking, in the Tools dialog."""

from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from fireside.tools.grants import ALWAYS, Grant
from fireside.values.errors import StorageError
from fireside.values.work import finishing
from fireside_gui.documents.names import listed
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.tools import Tools
from fireside_gui.tools.names import server_title, tool_title
from fireside_gui.widgets.basic import Button
from fireside_gui.widgets.cards import Section, action, card, facts, wrapping

_NONE = "None. Each call asks you first, except those of the calculator and the clock."


class _Shown(NamedTuple):
    grant: Grant
    scope: str
    lapse: str
    """Why it no longer holds, if so."""


class GrantSection(Section):
    """A card for each grant."""

    def __init__(self, tools: Tools, repository: ChatRepository) -> None:
        self._all = Button("Withdraw all", lambda: self._withdraw(*self._grants), "link")
        super().__init__("Allowed without asking", self._all)
        self._tools, self._repository = tools, repository
        self._grants: list[Grant] = []
        self._none, self._problem = wrapping(_NONE, "hint"), wrapping("", "problem")
        for label in (self._none, self._problem):
            self.body.addWidget(label)

    def refresh(self) -> None:
        try:
            self._grants = self._tools.grants.listing()
            self.fill(
                [_Shown(it, self._scope(it), self._lapse(it)) for it in self._grants], self._card
            )
        except StorageError as error:
            self._problem.say(str(error))
        else:
            self._problem.say("")
        self._none.setVisible(self.is_empty)
        self._all.setVisible(len(self._grants) > 1)

    def _scope(self, grant: Grant) -> str:
        if grant.chat == ALWAYS:
            return "Always"
        chat = self._repository.reader.listed(grant.chat)
        return f"In the chat {listed([chat.title])}" if chat else "In a chat that was erased"

    def _lapse(self, grant: Grant) -> str:
        if tool := self._tools.offered.get(grant.key):
            return "" if grant.covers(tool) else "the tool has changed, so it asks again"
        return "the tool is not available"

    def _card(self, shown: _Shown) -> QWidget:
        key, offered = shown.grant.key, self._tools.offered.get(shown.grant.key)
        server = offered.server if offered else key.partition("/")[0]
        title = tool_title(key, server)
        withdraw = action("Withdraw", title, lambda: self._withdraw(shown.grant), "link")
        withdraw.setAccessibleDescription(shown.scope)
        about = facts(server_title(server), shown.scope, shown.lapse)
        return card(title, about, withdraw, badge="Lapsed" if shown.lapse else "")

    def _withdraw(self, *grants: Grant) -> None:
        if error := finishing(lambda: self._tools.grants.withdraw(*grants)).error:
            self._problem.say(str(error))
        else:
            self._tools.grants_changed.emit()
