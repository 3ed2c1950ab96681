"""The dialog that adds servers, from pasted JSON or from a form, or changes one."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from fireside.tools.mcp.config import ServerConfig
from fireside.tools.mcp.pasted import parse_servers
from fireside.values.errors import InputError
from fireside.values.work import Done
from fireside_gui.documents.names import listed
from fireside_gui.state.tool_servers import ToolServers
from fireside_gui.tools.server_form import ServerForm
from fireside_gui.widgets.basic import STRETCH, Button, column, frame, is_enter, row, scrolling
from fireside_gui.widgets.cards import wrapping
from fireside_gui.widgets.source_box import SourceBox
from fireside_gui.widgets.tab_order import Dialog

_EXAMPLE = """{
  "mcpServers": {
    "time": { "command": "uvx", "args": ["mcp-server-time"] }
  }
}"""
_ABOUT_JSON = "Paste the JSON from a server’s instructions, or from another app’s settings."
_ABOUT_STARTING = "Nothing runs until you have confirmed it."


class ServerEditor(Dialog):
    """The one that adds keeps what was typed until it is saved, even if it is closed meanwhile."""

    saved = Signal(str)
    """Carries the name of the first server."""

    def __init__(self, parent: QWidget, servers: ToolServers, edited: ServerConfig | None) -> None:
        super().__init__(parent)
        self._servers, self._is_adding = servers, edited is None
        self.json = SourceBox("The servers’ JSON")
        self.json.setPlaceholderText(_EXAMPLE)
        self.form = ServerForm()
        self.form.show_config(edited)
        self._pages = QStackedWidget()
        self._pages.addWidget(frame(column(wrapping(_ABOUT_JSON, "hint"), self.json)))
        self._pages.addWidget(scrolling(column(self.form)))
        self._tabs = (
            Button("Paste JSON", lambda: self._turn_to(0), "choice"),
            Button("Fill in a form", lambda: self._turn_to(1), "choice"),
        )
        tabs = frame(row(*self._tabs, STRETCH, spacing=2))
        self.problem = wrapping("", "problem")
        self._save = Button("Add" if self._is_adding else "Save", self._submit, "primary")
        footer = row(wrapping(_ABOUT_STARTING, "hint"), Button("Cancel", self.reject), self._save)
        footer.setStretch(0, 1)
        parts = (tabs, self._pages, self.problem, footer)
        self.setLayout(column(*parts, spacing=10, margins=(20, 16, 20, 16)))
        tabs.setVisible(self._is_adding)
        self.setWindowTitle(f"{'Add a' if self._is_adding else 'Edit the'} server – Fireside")
        self.setWindowModality(Qt.WindowModality.WindowModal)
        self.resize_within_screen(580, 480)
        self._turn_to(0 if self._is_adding else 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if is_enter(event):
            self._save.click()
        else:
            super().keyPressEvent(event)

    def _turn_to(self, page: int) -> None:
        self._pages.setCurrentIndex(page)
        for index, tab in enumerate(self._tabs):
            tab.setCheckable(True)
            tab.setChecked(index == page)
        self.problem.say("")
        field = self.form.name if self._is_adding else self.form.target
        (field if page else self.json).setFocus()

    def _submit(self) -> None:
        def then(done: Done) -> None:
            self._save.setEnabled(True)
            self.problem.say(str(done.error or "")[:400])
            if not done.error:
                self._finish(configs[0].name, taken)

        try:
            is_form = self._pages.currentIndex() == 1
            given = [self.form.config()] if is_form else parse_servers(self.json.text())
        except InputError as error:
            self.problem.say(str(error)[:400])
            return
        taken = [it.name for it in given if self._is_adding and it.name in self._servers.all]
        if configs := [each for each in given if each.name not in taken]:
            self._save.setEnabled(False)
            self._servers.save(configs, then)
        else:
            self.problem.say(f"You already have {listed(taken)}. Edit it, or use another name.")

    def _finish(self, name: str, taken: list[str]) -> None:
        if taken:
            left = f"You already had {listed(taken)}, which was left as it is."
            self._servers.notice = f"{left} {self._servers.notice}".strip()
        self.json.setPlainText("")  # Unlike `clear`, this leaves no key for Undo to bring back.
        self.form.show_config(None)
        self.accept()
        self.saved.emit(name)
