"""All of the window's state, wired together."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject

from fireside.chats.importing.nearby import may_hold_chats
from fireside.files import journal
from fireside.files.cache_folder import CacheFolder
from fireside.files.journal import Crash
from fireside.values.errors import ModelError
from fireside.values.work import Done
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.attachable import PastedPicture
from fireside_gui.state.backend import Backend
from fireside_gui.state.chat import Chat
from fireside_gui.state.chat_model import ChatModel
from fireside_gui.state.chat_repository import ChatRepository
from fireside_gui.state.chats import Chats
from fireside_gui.state.collections import CollectionsState
from fireside_gui.state.downloads import Downloads
from fireside_gui.state.failures import describe_crash
from fireside_gui.state.formats import Formats
from fireside_gui.state.hub_search import HubSearch
from fireside_gui.state.imports import Imports
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models
from fireside_gui.state.presets import Presets
from fireside_gui.state.prompt_preview import PromptPreview
from fireside_gui.state.read_ahead import ReadingAhead
from fireside_gui.state.remotes import Remotes
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.state.second_model import SecondModel
from fireside_gui.state.seeing_offer import SeeingOffer
from fireside_gui.state.services import Services
from fireside_gui.state.settings import Settings
from fireside_gui.state.setups import Setups
from fireside_gui.state.sharing import Sharing
from fireside_gui.state.suggestions import Suggestions
from fireside_gui.state.templates import Templates
from fireside_gui.state.tool_costs import ToolCosts
from fireside_gui.state.tools import Tools

_UNSAVED = (
    "Some text could not be saved, and would be lost. Copy it, or close again to leave anyway."
)


class AppState(QObject):
    """Creates and connects the state objects. Views read them and call their methods."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._has_warned = self._is_closed = False
        self.backend = backend = Backend(self)
        self.alerts = alerts = Alerts(self)
        self.settings = settings = Settings(self, alerts)
        self.repository = ChatRepository(self, backend, alerts)
        self.models = models = Models(self, backend, settings, alerts)
        self.local_models = LocalModels(self, backend, alerts, models)
        self.downloads = Downloads(self, backend, alerts, models, self.local_models)
        self.suggestions = Suggestions(self, backend, models, self.local_models)
        self.seeing_offer = SeeingOffer(
            self, models, self.local_models, self.suggestions, self.downloads
        )
        self.remotes = Remotes(self, backend, settings, alerts, models)
        self.hub_search = HubSearch(self, backend)
        self.imports = Imports(self, backend, alerts, self.repository, settings)
        self.setups = setups = Setups(self, self.repository, settings, models)
        self.templates = Templates(self, backend, settings, alerts, models, setups)
        self.options = ReplyOptions(self, setups, models)
        self.formats = Formats(self, backend, settings, alerts, setups)
        self.chat_model = ChatModel(self, setups, alerts, models, self.local_models, self.remotes)
        self.presets = Presets(self, setups, alerts, self.templates, self.chat_model)
        self.collections = CollectionsState(self, backend, alerts, setups)
        self.tools = Tools(self, backend, setups, self.collections)
        services = Services(
            backend,
            alerts,
            self.repository,
            models,
            self.templates,
            self.options,
            self.formats,
            setups,
            self.presets,
            self.collections,
            self.tools,
            SecondModel(self, backend, models),
        )
        self.chats = Chats(self, services, settings)
        self.prompt_preview = PromptPreview(self, services, self.chats)
        self.tool_costs = ToolCosts(self, services, self.chats)
        self.sharing = Sharing(self, services, settings)
        self.reading_ahead = ReadingAhead(self, services, self.chats, settings)
        self.chats.busy_changed.connect(
            lambda: self.collections.set_replying(bool(self.chats.busy))
        )
        models.download_cancelled.connect(self.downloads.on_model_cancelled)
        self.downloads.embedding_model_wanted.connect(self.collections.embeddings.model.choose)
        self.imports.mended.connect(lambda: self.chats.follow_other_windows(has_changed=True))

    @property
    def chat(self) -> Chat:
        return self.chats.current

    def start(self, model: Path | None, crash: Crash | None) -> None:
        """Open the last chat and a model, but nothing that may have caused the last crash."""
        if crash:
            self._recover(crash)
        self.collections.start()
        self.chats.open_last()
        if model:
            self.models.open(model)
        elif not self.remotes.open_last():
            self.models.open_last()
        if crash:
            remedy = self.models.remedy_for_none() if crash.model and not model else None
            self.alerts.show(Alert(describe_crash(crash), remedy))
        self.sharing.resume()
        self.local_models.refresh()
        self.chat_model.offer()
        self.downloads.offer_unfinished()
        self.imports.offer_nearby(if_first_time=True)

    def take_files(self, paths: Sequence[Path | PastedPicture], *, imports: bool = True) -> None:
        """Open a model, import chats, add a folder as a collection, and attach anything else."""
        for path in paths:
            if isinstance(path, PastedPicture):
                self.chats.attach(path)
            elif path.suffix.lower() == ".gguf":
                self.models.open(path)
            elif imports and may_hold_chats(path):
                self.imports.take(path, otherwise=self._take_documents)
            else:
                self._take_documents(path)

    def stop(self) -> None:
        """Stop the reply or, with none, any scoring or the load that a message is waiting for."""
        progress = self.models.progress
        if self.chat.is_answering:
            self.chat.stop_answer()
        elif self.chat.confidence.scoring:
            self.chat.confidence.stop()
        elif self.chat.is_working or (progress and progress.stage in ("load", "tune")):
            self.models.cancel()

    def unload(self) -> None:
        self.chats.stop_all()
        self.models.unload()

    def retry_gpu(self) -> None:
        """Start a GPU again whose driver had crashed, and move the model onto it."""

        def job(_cancel: object, send: Callable[[object], object]) -> None:
            from fireside.native import runtime

            had_gpu = runtime.has_gpu()
            if not had_gpu:
                runtime.retry_gpu()
            if runtime.has_gpu():
                send(not had_gpu)
            else:
                raise ModelError(runtime.gpu_notice() or "No GPU was found that Fireside can use.")

        def listen(answer: object) -> None:
            if isinstance(answer, bool):
                if answer and self.models.is_ready and self.models.path:
                    self.models.reload()
                self.alerts.show(Alert("The GPU is in use.", is_error=False))
            elif isinstance(answer, Done) and answer.error:
                self.alerts.show(Alert(str(answer.error)))

        self.backend.spawn(job, listen)

    def may_close(self) -> bool:
        """Return false, once, if text could not be saved, so that the user can copy it."""
        if self._is_closed or self.repository.flush() or self._has_warned:
            return True
        self._has_warned = True
        self.alerts.show(Alert(_UNSAVED))
        return False

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        journal.note(phase="close")
        self.sharing.close()
        self.collections.close()
        self.chats.close()
        self.local_models.erase_deleted()
        self.settings.save()
        self.tools.servers.close()
        self.backend.close()
        self.repository.close()

    def _take_documents(self, path: Path) -> None:
        (self.collections.add_to_chat if os.path.isdir(path) else self.chats.attach)(path)

    def _recover(self, crash: Crash) -> None:
        if crash.state:
            CacheFolder().forget_state(crash.state)
        if crash.chat:  # The journal is more recent than the last saved settings.
            self.settings.set("chat", "" if crash.may_be_the_chats else crash.chat)
        if crash.model:
            self.models.mark_suspect(Path(crash.model))
        self.settings.save()
