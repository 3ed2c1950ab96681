"""The fields that describe one server."""

import re

from PySide6.QtWidgets import QLineEdit, QWidget

from fireside.tools.mcp.config import ServerConfig, split_command
from fireside_gui.tools.value_list import ValueList
from fireside_gui.widgets.basic import STRETCH, Label, column, frame
from fireside_gui.widgets.cards import wrapping

_ADDRESS = re.compile(r"\s*[a-z]+://", re.IGNORECASE)
_SECRETS = (
    "Values are kept in your system’s keyring. ${NAME} takes one from Fireside’s environment."
)


class ServerForm(QWidget):
    """One field takes a command or an address, and the others follow which it is."""

    def __init__(self) -> None:
        super().__init__()
        self.name = QLineEdit(placeholderText="time")
        self.target = QLineEdit(placeholderText="uvx mcp-server-time, or https://example.com/mcp")
        self.folder = QLineEdit(placeholderText="Your home folder")
        self.variables = ValueList("Environment variables", "variable")
        self.headers = ValueList("Headers", "header")
        self._original: ServerConfig | None = None
        self._original_line = ""
        self._folder = _labelled("Folder to run it in", self.folder)
        fields = (_labelled("Name", self.name), _labelled("Command or address", self.target))
        values = (self.variables, self.headers, wrapping(_SECRETS, "hint"))
        self.setLayout(column(*fields, self._folder, *values, STRETCH, spacing=12))
        self.target.textChanged.connect(self._follow_kind)
        self._follow_kind()

    def show_config(self, config: ServerConfig | None) -> None:
        """A server keeps its name, since chats, presets and grants know its tools by it."""
        self.name.setText(config.name if config else "")
        self.name.setEnabled(config is None)
        self.name.setProperty("look", "fixed" if config else "")
        self.folder.setText(config.cwd if config else "")
        self.variables.set_values(config.env if config else {})
        self.headers.set_values(config.headers if config else {})
        self.target.setText(config.description.partition("\n")[0] if config else "")
        self.target.setCursorPosition(0)
        self._original, self._original_line = config, self.target.text()
        self._follow_kind()

    def config(self) -> ServerConfig:
        """Raises `InputError` if the fields describe no server."""
        name, line, variables = self.name.text(), self.target.text(), self.variables.values()
        if _ADDRESS.match(line):
            return ServerConfig(name, url=line, env=variables, headers=self.headers.values())
        if self._original and line == self._original_line:  # It may spell out a line break.
            command, *args = self._original.command, *self._original.args
        else:
            command, *args = split_command(line) or [""]
        return ServerConfig(name, command, tuple(args), variables, self.folder.text())

    def _follow_kind(self) -> None:
        is_address = bool(_ADDRESS.match(self.target.text()))
        self._folder.setVisible(not is_address)
        self.variables.setVisible(not is_address or bool(self.variables.rows))
        self.headers.setVisible(is_address)


def _labelled(title: str, field: QLineEdit) -> QWidget:
    field.setAccessibleName(title)
    return frame(column(Label(title, "heading"), field, spacing=4))
