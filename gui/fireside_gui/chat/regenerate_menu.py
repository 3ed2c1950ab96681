"""The menu of "Regenerate with…": other models, and presets."""

import functools
import os
from collections.abc import Callable

from PySide6.QtWidgets import QMenu

from fireside.chats.records import Node
from fireside.remote.service import RemoteModel
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import literal
from fireside_gui.widgets.picker import add_choice

_MOST_MODELS = 12


def fill_regenerate_menu(menu: QMenu, state: AppState, node: Node) -> None:
    """Each item changes the chat's set-up, and then asks for another version of `node`."""

    def offer(where: QMenu, name: str, change: Callable[[], object], *, is_current: bool) -> None:
        def regenerate() -> None:
            chat.stop()  # Else another model would load only after the reply.
            change()
            chat.regenerate(node)

        add_choice(where, name, regenerate, is_current=is_current)

    def use_preset(name: str) -> None:
        chat.stop()
        state.presets.use(name, then=lambda: chat.regenerate(node))

    chat, models, local_models = state.chat, state.models, state.local_models
    listed = (each.path for each in local_models.models() if each.is_usable)
    paths = dict.fromkeys([*filter(os.path.exists, models.recent()), *listed])
    menu.addAction("Models").setEnabled(False)
    where = menu
    for number, path in enumerate(paths):
        if number == _MOST_MODELS:
            where = menu.addMenu("More models")
        load = functools.partial(models.ensure_open, path)
        is_loaded = models.info is not None and models.info.path == path
        offer(where, local_models.name_of(path), load, is_current=is_loaded)
    for service in state.remotes.all():
        remote = menu.addMenu(literal(f"Remote: {service.host}"))
        for model in (RemoteModel(service, name) for name in service.models):
            use = functools.partial(models.use_remote, model)
            offer(remote, model.title, use, is_current=model == models.remote)
    menu.addSeparator()
    menu.addAction("Presets").setEnabled(False)
    current = state.presets.current
    for name in state.presets.stored.all:
        add_choice(menu, name, functools.partial(use_preset, name), is_current=name == current)
