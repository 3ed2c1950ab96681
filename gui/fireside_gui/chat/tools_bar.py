"""The notice by the composer that some of a chat's tools cannot be used."""

from typing import NamedTuple

from PySide6.QtWidgets import QFrame

from fireside_gui.documents.names import listed, one_line
from fireside_gui.state.tool_server import ToolServer
from fireside_gui.state.tools import Tools
from fireside_gui.widgets.basic import STRETCH, Button, column, row
from fireside_gui.widgets.cards import wrapping

_LONGEST_PROBLEM = 240


class _Trouble(NamedTuple):
    text: str = ""
    keys: tuple[str, ...] = ()
    failed: ToolServer | None = None


class ToolsBar(QFrame):
    """Says which server has failed or is not confirmed, or which chosen tool has gone."""

    def __init__(self, tools: Tools) -> None:
        super().__init__()
        self._tools, self._trouble = tools, _Trouble()
        self._text = wrapping("", "")
        self._retry = Button("Try again", self._start, "link", name="Start the server again")
        self._forget = Button(
            "Stop using it", lambda: tools.choose(self._trouble.keys, False), "link"
        )
        manage = Button("Tools…", tools.dialog_requested.emit, "link")
        # Below the text, since beside it they would leave a narrow window a word on each line.
        buttons = row(STRETCH, self._retry, self._forget, manage, spacing=4)
        self.setLayout(column(self._text, buttons, spacing=0, margins=(14, 10, 6, 4)))
        self.setProperty("look", "alert")
        tools.changed.connect(self._refresh)
        tools.servers.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        self._trouble = trouble = _first_trouble(self._tools)
        self._text.setText(trouble.text)
        self._retry.setVisible(trouble.failed is not None)
        self._forget.relabel("Stop using it" if len(trouble.keys) == 1 else "Stop using them")
        self.setVisible(bool(trouble.text))

    def _start(self) -> None:
        if self._trouble.failed:
            self._tools.servers.start(self._trouble.failed)


def _first_trouble(tools: Tools) -> _Trouble:
    gone = tools.missing
    for server in tools.servers_for(tools.chosen):
        keys, name = server.keys_among(tools.chosen), listed([server.name])
        if server.state == "unconfirmed":
            text = f"The server {name} is not confirmed, so the chat goes on without its tools."
            return _Trouble(text, keys)
        if server.state == "failed":
            cause = one_line(server.problem)
            cause = cause if len(cause) <= _LONGEST_PROBLEM else f"{cause[:_LONGEST_PROBLEM]}…"
            return _Trouble(f"The server {name} has failed. {cause}", keys, server)
        if server.state == "starting":  # It may be about to list them.
            gone = tuple(key for key in gone if key not in keys)
    if not gone:
        return _Trouble()
    noun, verb, pronoun = ("tool", "is", "it") if len(gone) == 1 else ("tools", "are", "them")
    text = f"The {noun} {listed(gone)} {verb} not available, so the chat goes on without {pronoun}."
    return _Trouble(text, gone)
