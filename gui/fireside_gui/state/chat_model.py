"""Finding the model that a chat or a preset names, and offering it back."""

import functools
import os
from pathlib import Path

from PySide6.QtCore import QObject

from fireside.chats.chat_setup import ModelRef
from fireside.remote.service import RemoteModel
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models
from fireside_gui.state.remotes import Remotes
from fireside_gui.state.setups import Setups

_LONGEST_NAME = 80


class ChatModel(QObject):
    """Offers the open chat's model when another is in use. It never loads one unasked."""

    def __init__(
        self,
        parent: QObject,
        setups: Setups,
        alerts: Alerts,
        models: Models,
        local_models: LocalModels,
        remotes: Remotes,
    ) -> None:
        super().__init__(parent)
        self._setups, self._alerts, self._models = setups, alerts, models
        self._local_models, self._remotes = local_models, remotes
        self._offer: Alert | None = None
        self._offered_at_switch = 0
        self._is_due = False
        setups.opened.connect(self.offer)
        models.changed.connect(self._refresh)
        local_models.changed.connect(self._refresh)

    def offer(self) -> None:
        """Offer the chat's model, as soon as it is clear which model is in use."""
        self._withdraw()
        self._is_due, self._offered_at_switch = True, self._models.switches
        self._refresh()

    def switch(self, wanted: ModelRef) -> bool:
        """Change to the chat's model. If that cannot be found, say so and return false."""
        found, models = self.find(wanted), self._models
        if found is None:
            self.offer()
        elif not (found == models.loading if models.coming else self._is_in_use(found)):
            self._use(found)
        return found is not None

    def _refresh(self) -> None:
        models, wanted = self._models, self._setups.current.model
        if models.switches != self._offered_at_switch:  # The user has chosen a model since.
            self._withdraw()
        if not (self._is_due and wanted) or models.coming:
            return
        found = self.find(wanted)
        if found is None and not wanted.address and self._local_models.is_scanning:
            return
        self._is_due = False
        if not self._is_told_already(wanted, found) and not (found and self._is_in_use(found)):
            self._offer = self._alert(wanted, found)
            self._alerts.show(self._offer)

    def _is_told_already(self, wanted: ModelRef, found: Path | RemoteModel | None) -> bool:
        """At the start, the alert about a crash or a failed load may be about this very model."""
        if found:
            return found == self._models.suspect
        errors = (each.text for each in self._alerts.shown if each.is_error)
        return bool(wanted.path) and any(wanted.path in text for text in errors)

    def _withdraw(self) -> None:
        offer, self._offer, self._is_due = self._offer, None, False
        if offer:
            self._alerts.dismiss(offer)

    def _alert(self, wanted: ModelRef, found: Path | RemoteModel | None) -> Alert:
        text = f"This chat’s model is {wanted.name[:_LONGEST_NAME]}"
        remedy = AlertAction("Choose a model", self._models.browser_requested.emit)
        if isinstance(found, RemoteModel):
            text += f", on {found.service.host}."
            remedy = AlertAction("Use it", functools.partial(self._use, found))
        elif found:
            text += "."
            remedy = AlertAction("Load it", functools.partial(self._use, found))
        elif wanted.address:
            text += f", but none of your servers offers it. It was at {wanted.address}."
        else:
            text += f", but its file is gone: {wanted.path}."
        if self._models.name:
            text += f" If you write now, {self._models.name} replies."
        return Alert(text, remedy, is_error=False)

    def find(self, wanted: ModelRef) -> Path | RemoteModel | None:
        """An imported chat can name any place, so only the user's own servers and disks count."""
        if wanted.address:
            services = (each for each in self._remotes.all() if each.address == wanted.address)
            offered = (RemoteModel(each, name) for each in services for name in each.models)
            return next((each for each in offered if each.title == wanted.name), None)
        path, info = Path(wanted.path), self._models.info
        listed = (each.path for each in self._local_models.models() if each.is_usable)
        known = [*([info.path] if info else []), *self._models.recent(), *listed]
        # On Windows, merely looking for a file on a network share connects to that computer.
        is_on_a_disk = path.is_absolute() and not path.drive.startswith("\\\\")
        places = [path] if is_on_a_disk or path in known else []
        moved = (each for each in known if each.name == wanted.file_name)
        return next(filter(os.path.isfile, [*places, *moved]), None)

    def _is_in_use(self, model: Path | RemoteModel) -> bool:
        info = self._models.info
        return model == (info.path if info else self._models.remote)

    def _use(self, model: Path | RemoteModel) -> None:
        if isinstance(model, Path):
            self._local_models.use(model)
        else:
            self._models.use_remote(model)
