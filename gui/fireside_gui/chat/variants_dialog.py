"""Choosing the models and the presets whose answers are compared."""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fireside.chats.chat_setup import ModelRef
from fireside.files.record import Json
from fireside.remote.service import RemoteModel
from fireside_gui.chat.regenerate_menu import offer_models
from fireside_gui.documents.names import listed
from fireside_gui.state.app_state import AppState
from fireside_gui.state.variants import MOST_VARIANTS, Variant, Variants
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, refill, row
from fireside_gui.widgets.picker import Face, Picker
from fireside_gui.widgets.tab_order import Dialog

_OWN_SETTINGS = "This chat’s settings"
_SETTING = "compared"


class _Choice(Picker):
    def __init__(self, name: str, face: Face, fill: Callable[[Picker], object]) -> None:
        super().__init__(name)
        self._fill = fill
        self.show_face(face)

    def fill_menu(self) -> None:
        self._fill(self)


class VariantsDialog(Dialog):
    """A row for each answer. It opens with the last choice, as far as that is still on offer."""

    def __init__(
        self, parent: QWidget, state: AppState, write: Callable[[Variants], object], fewest: int
    ) -> None:
        super().__init__(parent)
        self._state, self._write, self._fewest = state, write, fewest
        remembered = self._remembered()
        self._variants = remembered if len(remembered) >= fewest else self._suggested()[:2]
        self._rows, self._hint = column(spacing=6), Label(look="hint", wrap=True)
        self._add = Button("Add an answer", self._add_row, "link")
        start = Button("Compare", self._start, "primary")
        about = Label("Each row answers the same message.", "quiet")
        buttons = row(STRETCH, Button("Cancel", self.reject), start)
        parts = (about, self._rows, row(self._add, STRETCH), self._hint, STRETCH, buttons)
        self.setLayout(column(*parts, spacing=10, margins=(20, 18, 20, 16)))
        self.setWindowTitle("Compare models or presets – Fireside")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize_within_screen(600, 340)
        self._refresh()
        start.setFocus()

    def _remembered(self) -> list[Variant]:
        state, variants = self._state, []
        for each in state.settings.get(_SETTING, list[Json]())[:MOST_VARIANTS]:
            match each:
                case {"name": str(name), "path": str(path), "address": str(at), "preset": str(it)}:
                    if model := state.chat_model.find(ModelRef(name, path, at)):
                        variants.append(Variant(model, it if it in self._presets else ""))
        return variants

    def _suggested(self) -> list[Variant]:
        """The model in use, then those that were used lately, and then the presets."""
        models = self._state.models
        in_use = models.remote or models.loading or models.path
        others = (it for it in models.recent() if it != in_use and os.path.isfile(it))
        styles = [Variant(in_use, name) for name in reversed(self._presets)]
        return [Variant(in_use), *map(Variant, others), *styles]

    @property
    def _presets(self) -> list[str]:
        return list(self._state.presets.stored.all)

    def _add_row(self) -> None:
        unused = (each for each in self._suggested() if each not in self._variants)
        self._variants.append(next(unused, self._variants[-1]))
        self._refresh(focus=f"Model {len(self._variants)}")

    def _remove_row(self, at: int) -> None:
        del self._variants[at]
        self._refresh(focus="Add an answer")

    def _set_model(self, at: int, model: Path | RemoteModel) -> None:
        self._variants[at] = replace(self._variants[at], model=model)
        self._refresh(focus=f"Model {at + 1}")

    def _set_preset(self, at: int, name: str) -> None:
        """A preset that names a model brings it along."""
        named = self._state.presets.stored.all[name].setup.model if name else None
        model = self._state.chat_model.find(named) if named else None
        self._variants[at] = Variant(model or self._variants[at].model, name)
        self._refresh(focus=f"Preset {at + 1}")

    def _row(self, at: int, variant: Variant) -> QWidget:
        def fill_models(picker: Picker) -> None:
            choose = functools.partial(self._set_model, at)
            offer_models(picker.menu(), self._state, choose, variant.model)

        def fill_presets(picker: Picker) -> None:
            for name in ("", *self._presets):
                choose = functools.partial(self._set_preset, at, name)
                picker.offer(name or _OWN_SETTINGS, choose, is_current=name == variant.preset)

        number, remove = at + 1, functools.partial(self._remove_row, at)
        model = _Choice(f"Model {number}", self._face(variant.model), fill_models)
        preset = _Choice(f"Preset {number}", Face(variant.preset or _OWN_SETTINGS), fill_presets)
        preset.setFixedWidth(200)
        cross = Button("", remove, "flat", icon_name="close", name=f"Remove answer {number}")
        cross.setEnabled(len(self._variants) > self._fewest)
        layout = row(model, preset, cross, spacing=6)
        layout.setStretch(0, 1)
        return frame(layout)

    def _face(self, model: Path | RemoteModel | None) -> Face:
        if isinstance(model, RemoteModel):
            return Face(model.title, detail=model.service.host)
        return Face(self._state.local_models.name_of(model) if model else "Choose a model")

    def _refresh(self, focus: str = "") -> None:
        refill(self._rows, [self._row(*each) for each in enumerate(self._variants)])
        self._add.setVisible(len(self._variants) < MOST_VARIANTS)
        models = dict.fromkeys(each.model for each in self._variants)
        hosts = list(dict.fromkeys(it.service.host for it in models if isinstance(it, RemoteModel)))
        hints = [f"The chat is sent to {listed(hosts)}."] if hosts else []
        if sum(isinstance(each, Path) for each in models) > 1:
            hints.append("Local models take turns, so that each shows its true speed.")
        self._hint.say(" ".join(hints))
        for each in self.findChildren(QWidget):
            if focus and each.accessibleName() == focus and each.isVisible():
                each.setFocus()

    def _start(self) -> None:
        self._state.settings.set(_SETTING, list(map(_stored, self._variants)))
        self.accept()
        self._write(tuple(self._variants))


def _stored(variant: Variant) -> Json:
    if isinstance(model := variant.model, RemoteModel):
        named = ModelRef(model.title, address=model.service.address)
    else:
        named = ModelRef("", str(model or ""))
    return vars(named) | {"preset": variant.preset}
