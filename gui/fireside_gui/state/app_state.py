"""All of the window's state, wired together."""

from PySide6.QtCore import QObject

from fireside_gui.state.alerts import Alerts
from fireside_gui.state.backend import Backend
from fireside_gui.state.chat import Chat
from fireside_gui.state.models import Models
from fireside_gui.state.outlook import Outlook
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.state.settings import Settings
from fireside_gui.state.templates import Templates


class AppState(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._backend = backend = Backend(self)
        self.alerts = alerts = Alerts(self)
        self.settings = settings = Settings(self, alerts)
        self.models = models = Models(self, backend, settings, alerts)
        self.templates = Templates(self, backend, settings, alerts, models)
        self.options = ReplyOptions(self, settings, alerts, models)
        self.chat = Chat(self, backend, alerts, models, self.templates, self.options)
        self.outlook = Outlook(self, backend, models, self.chat)
        for signal in (
            self.templates.changed,
            self.options.changed,
            self.chat.items_changed,
            self.chat.status_changed,
            self.chat.draft_changed,
        ):
            signal.connect(self.outlook.invalidate)

    @property
    def is_working(self) -> bool:
        """Whether Send has become Stop."""
        return self.chat.is_replying or bool(self.chat.queued)

    def stop(self) -> None:
        """Stop the reply or, with none, the load that a message is waiting for."""
        if self.chat.is_replying:
            self.chat.stop()
        elif self.chat.queued or (self.models.progress and self.models.progress.stage == "load"):
            self.models.cancel()

    def unload(self) -> None:
        self.chat.stop()
        self.models.unload()

    def close(self) -> None:
        self.models.close()
        self.settings.save()
        self._backend.close()
