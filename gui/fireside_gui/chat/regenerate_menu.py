"""The menu of "Regenerate with…": other models, and presets."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QMenu

from fireside.chats.records import Node
from fireside.remote.service import RemoteModel
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import literal
from fireside_gui.widgets.picker import add_choice

_MOST_MODELS = 12


def fill_regenerate_menu(menu: QMenu, state: AppState, node: Node) -> None:
    """Each item changes the chat's set-up, and then asks for another version of `node`."""

    def use_model(model: Path | RemoteModel) -> None:
        chat.stop()  # Else another model would load only after the reply.
        models.ensure_open(model) if isinstance(model, Path) else models.use_remote(model)
        chat.regenerate(node)

    def use_preset(name: str) -> None:
        chat.stop()
        state.presets.use(name, then=lambda: chat.regenerate(node))

    chat, models = state.chat, state.models
    menu.addAction("Models").setEnabled(False)
    offer_models(menu, state, use_model, models.info.path if models.info else models.remote)
    menu.addSeparator()
    menu.addAction("Presets").setEnabled(False)
    current = state.presets.current
    for name in state.presets.stored.all:
        add_choice(menu, name, functools.partial(use_preset, name), is_current=name == current)


def offer_models(
    menu: QMenu,
    state: AppState,
    choose: Callable[[Path | RemoteModel], object],
    current: Path | RemoteModel | None,
) -> None:
    """Add the local models, and a submenu for each server."""

    def offer(where: QMenu, name: str, model: Path | RemoteModel) -> None:
        add_choice(where, name, functools.partial(choose, model), is_current=model == current)

    listed = (each.path for each in state.local_models.models() if each.is_usable)
    paths = dict.fromkeys([*filter(os.path.exists, state.models.recent()), *listed])
    where = menu
    for number, path in enumerate(paths):
        if number == _MOST_MODELS:
            where = menu.addMenu("More models")
        offer(where, state.local_models.name_of(path), path)
    for service in state.remotes.all():
        remote = menu.addMenu(literal(f"Remote: {service.host}"))
        for model in (RemoteModel(service, name) for name in service.models):
            offer(remote, model.title, model)
