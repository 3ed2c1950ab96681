"""The servers that the user has added, and the form for another."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from fireside.remote.service import RemoteModel, Service
from fireside.values.wording import count
from fireside_gui.models.picker import offer_remote_models
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import Button, Label, column, frame, row
from fireside_gui.widgets.cards import Section, action, card, facts

_ABOUT = (
    "llama-server, vLLM, Ollama, or any service with OpenAI's API. A chat that you have with one "
    "of its models is sent there."
)


class RemoteSection(Section):
    """A card for each remote server, and the form that adds one."""

    def __init__(self, state: AppState) -> None:
        opener = Button("Add a server…", self._toggle, "link")
        super().__init__("On other computers", opener)
        self._opener = opener
        self._remotes, self._models = state.remotes, state.models
        self.address = QLineEdit(placeholderText="http://192.168.1.20:8080")
        self.key = QLineEdit(placeholderText="API key or $VARIABLE, if any")
        self.key.setEchoMode(QLineEdit.EchoMode.Password)
        for field, name in ((self.address, "Server address"), (self.key, "API key")):
            field.setAccessibleName(name)
            field.returnPressed.connect(self._add)
        fields = row(self.address, self.key, action("Add", "the server", self._add, "primary"))
        self._form = frame(
            column(fields, Label(_ABOUT, "hint", wrap=True), margins=(12, 12, 10, 10)), "card"
        )
        self._status = Label(look="hint")
        self._problem = Label(look="problem", wrap=True)
        for widget in (self._form, self._status, self._problem):
            self.body.addWidget(widget)
            widget.hide()
        state.remotes.added.connect(self._close_form)

    def refresh(self) -> None:
        self.fill(self._remotes.all(), self._card)
        self._status.say(self._remotes.status)
        self._problem.say(self._remotes.problem)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and not self._form.isHidden():
            self._toggle()
        else:
            super().keyPressEvent(event)

    def _card(self, service: Service) -> QWidget:
        def choose() -> None:
            if len(models) == 1:
                self._models.use_remote(models[0])
                return
            menu = QMenu(use)
            menu.aboutToHide.connect(menu.deleteLater)
            offer_remote_models(menu, service, self._models)
            menu.popup(use.mapToGlobal(use.rect().bottomLeft()))

        models = [RemoteModel(service, name) for name in service.models]
        host, remotes = service.host, self._remotes
        use = action("Use", host, choose)
        offered = models[0].title if len(models) == 1 else count(len(models), "model")
        return card(
            host,
            facts(service.dialect.title, offered),
            action("Refresh", host, functools.partial(remotes.refresh, service), "link"),
            action("Remove", host, functools.partial(remotes.remove, service), "link"),
            use,
            badge="Remote",
        )

    def _add(self) -> None:
        self._remotes.add(self.address.text(), self.key.text())

    def _toggle(self) -> None:
        self._form.setVisible(self._form.isHidden())
        (self._opener if self._form.isHidden() else self.address).setFocus()

    def _close_form(self) -> None:
        self.address.clear()
        self.key.clear()
        self._form.hide()
