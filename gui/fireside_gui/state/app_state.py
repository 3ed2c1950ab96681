"""All of the window's state, wired together."""

from pathlib import Path

from PySide6.QtCore import QObject

from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.backend import Backend
from fireside_gui.state.chat import Chat
from fireside_gui.state.chats import Chats
from fireside_gui.state.library import Library
from fireside_gui.state.models import Models
from fireside_gui.state.outlook import Outlook
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.state.services import Services
from fireside_gui.state.settings import Settings
from fireside_gui.state.templates import Templates

_UNSAVED = (
    "Some text could not be saved, and would be lost. Copy it, or close again to leave anyway."
)


class AppState(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._has_warned = self._is_closed = False
        self.backend = backend = Backend(self)
        self.alerts = alerts = Alerts(self)
        self.settings = settings = Settings(self, alerts)
        self.library = Library(self, backend, alerts)
        self.models = models = Models(self, backend, settings, alerts)
        self.templates = Templates(self, backend, settings, alerts, models)
        self.options = ReplyOptions(self, settings, alerts, models)
        services = Services(backend, alerts, self.library, models, self.templates, self.options)
        self.chats = Chats(self, services, settings)
        self.outlook = Outlook(self, services, self.chats)

    @property
    def chat(self) -> Chat:
        return self.chats.current

    def take_files(self, paths: list[Path]) -> None:
        """Open a model; attach anything else."""
        for path in paths:
            (self.models.open if path.suffix.lower() == ".gguf" else self.chats.attach)(path)

    def stop(self) -> None:
        """Stop the reply or, with none, the load that a message is waiting for."""
        progress = self.models.progress
        if self.chat.run:
            self.chat.stop()
        elif self.chat.outbox.queued or (progress and progress.stage == "load"):
            self.models.cancel()

    def unload(self) -> None:
        self.chats.stop_all()
        self.models.unload()

    def may_close(self) -> bool:
        if self._is_closed or self.library.flush() or self._has_warned:
            return True
        self._has_warned = True
        self.alerts.show(Alert(_UNSAVED))
        return False

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self.chats.close()
        self.models.close()
        self.settings.save()
        self.backend.close()
        self.library.close()
