"""Serving the window's model to other programs."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from fireside.files import keys
from fireside.files.record import Json
from fireside.values.errors import FiresideError
from fireside.values.listening import Listening
from fireside.values.options import valid_among
from fireside.values.overflow import Overflow
from fireside.values.work import finishing
from fireside_gui.state.alerts import Alert
from fireside_gui.state.services import Services
from fireside_gui.state.settings import Settings, with_option

if TYPE_CHECKING:
    from fireside.serving.served_models import ServedModels
    from fireside.serving.server import Server

_KEY_NAME = "Server"


class Sharing(QObject):
    """Starts and stops the server as the switch in Preferences says."""

    changed = Signal()

    def __init__(self, parent: QObject, services: Services, settings: Settings) -> None:
        super().__init__(parent)
        self.problem = ""
        self._services, self._settings = services, settings
        self._server: Server | None = None
        self._served: ServedModels | None = None
        services.templates.changed.connect(self._pass_on_settings)
        services.presets.changed.connect(self._pass_on_settings)

    @property
    def is_wanted(self) -> bool:
        return self._settings.get("serving", False)

    @property
    def url(self) -> str:
        return self._server.url if self._server else ""

    @property
    def where(self) -> Listening:
        return Listening(**valid_among(Listening, self._settings.get("server", Json())))

    @property
    def has_key(self) -> bool:
        return self._settings.get("server_has_key", False)

    def resume(self) -> None:
        self._restart()
        if self.problem:
            self._services.alerts.show(Alert(f"The model is not being shared. {self.problem}"))

    def switch(self, is_on: bool) -> None:
        self._settings.set("serving", is_on)
        self._restart()

    def set_option(self, name: str, value: object) -> None:
        before = self.where
        self._settings.set(
            "server", with_option(self._settings.get("server", Json()), Listening, name, value)
        )
        self._restart() if self.where != before else self.changed.emit()

    def set_key(self, key: str) -> None:
        try:
            if not key.strip():
                keys.forget(_KEY_NAME)
            elif not keys.put(_KEY_NAME, key):
                self._services.alerts.show(Alert(keys.NO_KEYRING, is_error=False))
        except FiresideError as error:
            self.problem = str(error)
            self.changed.emit()
        else:
            self._settings.set("server_has_key", bool(key.strip()))
            self._restart()

    def close(self) -> None:
        server, self._server, self._served = self._server, None, None
        if server:
            server.close()

    def _restart(self) -> None:
        self.close()
        self.problem = str(finishing(self._start).error or "") if self.is_wanted else ""
        self.changed.emit()

    def _start(self) -> None:
        from fireside.serving.served_models import ServedModels
        from fireside.serving.server import Server

        key = keys.get(_KEY_NAME)
        if self.has_key and not key:  # A server that had a key must not start without one.
            raise FiresideError("The API key was not kept. Enter it again in Preferences.")
        self._served = ServedModels(self._services.backend.worker)
        self._pass_on_settings()
        self._server = Server(self._served, self.where, key)
        self._server.start()

    def _pass_on_settings(self) -> None:
        """Clients get what a new chat would, whichever chat is open."""
        if self._served:
            self._served.template = self._services.templates.usual
            self._served.overflow = Overflow(
                **self._services.presets.stored.for_new_chat().overflow
            )
