"""The remote servers that the user has added."""

import dataclasses
import re
from contextlib import suppress

from PySide6.QtCore import QObject, Signal

from fireside.files import keys
from fireside.remote.service import RemoteModel, Service, base_address
from fireside.values.cancel import Cancel
from fireside.values.work import Done, Ticket, finishing
from fireside_gui.state.alerts import Alert, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.models import Models
from fireside_gui.state.settings import Settings


class Remotes(QObject):
    """Adds and removes servers. Their model lists are stored, and refreshed only on request."""

    changed = Signal()
    added = Signal()

    def __init__(
        self, parent: QObject, backend: Backend, settings: Settings, alerts: Alerts, models: Models
    ) -> None:
        super().__init__(parent)
        self.status = self.problem = ""
        self._backend, self._settings, self._alerts = backend, settings, alerts
        self._models = models
        self._asking: Ticket | None = None

    def all(self) -> list[Service]:
        services = []
        for stored in self._settings.get("remotes", list[dict[str, str]]()):
            with suppress(TypeError, KeyError, ValueError):
                address, variable, kind = (
                    str(stored[it]) for it in ("address", "key_variable", "kind")
                )
                models, contexts = map(str, stored["models"]), map(int, stored.get("contexts", ()))
                vision = (it if isinstance(it, bool) else None for it in stored.get("vision", ()))
                services.append(
                    Service(address, variable, kind, (*models,), (*contexts,), (*vision,))
                )
        return services

    def open_last(self) -> bool:
        """Return whether a remote model was in use."""
        address, name, *_ = *self._settings.strings("remote_model"), "", ""
        for service in (each for each in self.all() if each.address == address):
            self._models.use_remote(RemoteModel(service, name))
        return self._models.remote is not None

    def add(self, address: str, key: str) -> None:
        """A `key` of the form `$NAME` is read from the environment."""
        named = re.fullmatch(r"\s*\$([A-Z_][A-Z0-9_]*)\s*", key)
        variable, key = (named[1], "") if named else ("", key)

        def ask() -> None:
            self._ask(Service(base_address(address), variable), keys.checked(key))

        if error := finishing(ask).error:
            self._set_status(problem=str(error))

    def refresh(self, service: Service) -> None:
        self._ask(service, "")

    def remove(self, service: Service) -> None:
        def undo() -> None:
            if key:
                keys.put(service.address, key)
            self._store(service)

        key, in_use = keys.get(service.address), self._models.remote
        if in_use and in_use.service.address == service.address:
            self._models.unload()
        self._save([each for each in self.all() if each.address != service.address])
        error = finishing(lambda: keys.forget(service.address)).error
        text = f"Removed {service.host}. {error or ''}".strip()
        self._alerts.offer_undo(text, undo)

    def _ask(self, service: Service, new_key: str) -> None:
        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.remote.client import with_models

            answered = with_models(service, new_key or service.key(), cancel)
            if new_key and not keys.put(service.address, new_key):
                send(keys.NO_KEYRING)
            if service.key_variable:
                keys.forget(service.address)
            send(answered)

        def listen(answer: Service | str | Done) -> None:
            if isinstance(answer, Service):
                self._store(answer)
                self.added.emit()
            elif isinstance(answer, str):
                self._alerts.show(Alert(answer, is_error=False))
            else:
                self._set_status(problem=str(answer.error or ""))

        self._backend.abandon(self._asking)
        self._asking = self._backend.spawn(job, listen)
        self._set_status(status=f"Asking {service.host}…")

    def _store(self, service: Service) -> None:
        self._save(
            list(({it.address: it for it in self.all()} | {service.address: service}).values())
        )
        if (in_use := self._models.remote) and in_use.service.address == service.address:
            self._models.remote = RemoteModel(service, in_use.name)
            self._models.changed.emit()

    def _save(self, services: list[Service]) -> None:
        stored = [
            dataclasses.asdict(it)
            | {"models": list(it.models), "contexts": list(it.contexts), "vision": list(it.vision)}
            for it in services
        ]
        self._settings.set("remotes", stored)
        self.changed.emit()

    def _set_status(self, *, status: str = "", problem: str = "") -> None:
        self.status, self.problem = status, problem
        self.changed.emit()
