"""The preferences of the server."""

from PySide6.QtWidgets import QApplication, QCheckBox, QLineEdit, QWidget

from fireside.values.listening import Listening
from fireside.values.options import declared
from fireside_gui.settings.option_control import ListControl, OptionGroup
from fireside_gui.state.sharing import Sharing
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, row

_ABOUT = "Editors and scripts can then use it through OpenAI's API. Your own chats go first."


class SharingSection(QWidget):
    """The server's switch, address, port, allowed origins and API key."""

    def __init__(self, sharing: Sharing) -> None:
        super().__init__()
        self._sharing = sharing
        self.switch = QCheckBox("Share the loaded model with other programs")
        self.switch.clicked.connect(lambda: sharing.switch(self.switch.isChecked()))
        self.url = Label(look="good")
        self.problem = Label(look="problem", wrap=True)
        self.options = OptionGroup(Listening, declared(Listening), sharing.set_option)
        origins = self.options.controls["origins"]
        assert isinstance(origins, ListControl)
        origins.chips.widest = 330  # The end of a host's name says whose it is.
        self.key = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self.key.setAccessibleName("API key")
        self.key.editingFinished.connect(self._take_key)
        self._no_key = Button("Remove the key", lambda: sharing.set_key(""), "link")
        copy = Button("Copy", lambda: QApplication.clipboard().setText(sharing.url), "link")
        self._serving = frame(row(self.url, copy, STRETCH))
        key = Label("API key"), row(self.key, self._no_key)
        self._details = frame(column(self.options, 6, *key))
        about = Label(_ABOUT, "hint", wrap=True)
        self.setLayout(column(self.switch, about, self._serving, self.problem, self._details))
        sharing.changed.connect(self._refresh)
        self._refresh()

    def _take_key(self) -> None:
        if key := self.key.text():
            self.key.clear()
            self._sharing.set_key(key)

    def _refresh(self) -> None:
        sharing = self._sharing
        self.switch.setChecked(sharing.is_wanted)
        self.url.setText(f"Serving at {sharing.url}")
        self.problem.say(sharing.problem)
        self.options.show_values(sharing.where)
        self.key.setPlaceholderText(
            "Set. Type another to replace it" if sharing.has_key else "None"
        )
        self._no_key.setVisible(sharing.has_key)
        self._serving.setVisible(bool(sharing.url))
        self._details.setVisible(sharing.is_wanted)
