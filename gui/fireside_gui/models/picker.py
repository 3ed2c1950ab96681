"""The model in use, and the menu of others."""

import functools
import os
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from fireside.remote.service import RemoteModel, Service
from fireside.values import wording
from fireside_gui.models.plan_view import plan_note, plan_text
from fireside_gui.state.app_state import AppState
from fireside_gui.state.models import Models
from fireside_gui.widgets.basic import tooltip
from fireside_gui.widgets.picker import Face, Picker, add_choice

SEES = "Sees pictures"
_MOST_OFFERED = 12


class ModelPicker(Picker):
    """The button in the top bar that names the model in use and switches it."""

    def __init__(self, state: AppState) -> None:
        super().__init__("Model")
        self._state, self._models = state, state.models
        state.models.changed.connect(self._refresh)
        state.models.progressed.connect(self._refresh)
        self._refresh()

    def fill_menu(self) -> None:
        models, info = self._models, self._models.live_info
        local_models = self._state.local_models
        others = (each.path for each in local_models.models() if each.is_usable)
        for path in list(dict.fromkeys([*models.recent(), *others]))[:_MOST_OFFERED]:
            name = local_models.name_of(path) + ("" if os.path.exists(path) else " (missing)")
            is_current = info is not None and info.path == path
            action = self.offer(
                name, functools.partial(local_models.use, path), is_current=is_current
            )
            if local_models.can_see(path):  # A menu puts what follows a tab in a second column.
                action.setText(f"{action.text()}\t{SEES}")
            plan = local_models.plan(path)
            action.setToolTip(tooltip(f"{plan_text(plan)}\n{path}" if plan else str(path)))
        self.separate()
        for service in self._state.remotes.all():
            offer_remote_models(self.submenu(f"Remote: {service.host}"), service, models)
        self.separate()
        self.offer("Open a GGUF file…", lambda: ask_for_file(self, models))
        self.offer("All models…", models.browser_requested.emit)
        if info:
            self.separate()
            self.embed(plan_note(info.plan))
            self.offer("Unload", self._state.unload)

    def _refresh(self) -> None:
        models, info = self._models, self._models.info
        if models.coming:
            progress = models.progress
            fraction = progress.done / max(progress.total, 1) if progress else 0
            face = Face(models.coming, detail=f"{fraction:.0%}", dot="accent", fraction=fraction)
        elif remote := models.remote:
            face = Face(f"Remote: {remote.title}", detail=remote.service.host, dot="name")
        elif info:
            facts = (info.quantization, wording.size(info.size), "GPU" if info.gpu else "")
            face = Face(info.name, detail=" · ".join(filter(None, facts)), dot="good")
        else:
            face = Face("Choose a model", dot="line")
        self.show_face(face)


def offer_remote_models(menu: QMenu, service: Service, models: Models) -> None:
    """Add a menu item for each model of a remote server."""
    for model in (RemoteModel(service, name) for name in service.models):
        use = functools.partial(models.use_remote, model)
        add_choice(menu, model.title, use, is_current=model == models.remote)


def ask_for_file(parent: QWidget, models: Models) -> None:
    """Let the user choose a GGUF file, and load it."""
    folder = next((path.parent for path in models.recent()), Path.home())
    kinds = "GGUF models (*.gguf);;All files (*)"
    name, _ = QFileDialog.getOpenFileName(parent, "Open a model", str(folder), kinds)
    if name:
        models.open(Path(name))
