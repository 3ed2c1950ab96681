"""Applying presets to the open chat, and managing them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fireside.chats import presets as stored
from fireside.chats.chat_setup import ChatSetup
from fireside.chats.presets import ANY_MODEL, EVERYTHING, MODEL_DEFAULTS, MY_DEFAULTS, Preset
from fireside.values.errors import StorageError
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.chat_model import ChatModel
from fireside_gui.state.reply_options import reasoning_of
from fireside_gui.state.setups import Setups
from fireside_gui.state.templates import Templates

_WRITTEN_BY_HAND = {
    "system": "system prompt",
    "stop": "reverse prompts",
    "format": "format",
    "template": "template",
    "tools": "choice of tools",
}


class Presets(QObject):
    """The presets. A method that changes them raises a `FiresideError` for the picker to show."""

    changed = Signal()

    def __init__(
        self,
        parent: QObject,
        setups: Setups,
        alerts: Alerts,
        templates: Templates,
        chat_model: ChatModel,
    ) -> None:
        super().__init__(parent)
        self.stored = stored.Presets()
        self._setups, self._alerts = setups, alerts
        self._templates, self._chat_model = templates, chat_model
        self.reload()

    def reload(self) -> None:
        try:
            self.stored = stored.load()
        except StorageError as error:
            self._alerts.show(Alert(str(error)))
        self.changed.emit()

    @property
    def current(self) -> str:
        """The name of the preset that the open chat matches, or nothing."""
        now, offered = self._comparable(self._setups.current), self.stored.all
        names = dict.fromkeys([self._setups.current.preset, *self.stored.own, *offered])
        candidates = (offered[name] for name in names if name in offered)
        return next((it.name for it in candidates if self._comparable(self._after(it)) == now), "")

    @property
    def origin(self) -> str:
        """The user's preset that the open chat matches or was set up from, or nothing."""
        name = self.current or self._setups.current.preset
        return name if name in self.stored.own else ""

    def use(
        self, name: str, then: Callable[[], object] | None = None, *, loads_model: bool = True
    ) -> None:
        """Apply a preset and load any model that it names.

        `then` is left out if that model is gone, and does not clear the Undo.
        """
        preset, before, was_saved = self.stored.all[name], self._setups.current, self.current
        after = self._after(preset)
        self._setups.set(after)
        model = preset.setup.model if loads_model else None
        has_its_model = not model or self._chat_model.switch(model)
        if then and has_its_model:
            then()
        lost = [
            words
            for key, words in _WRITTEN_BY_HAND.items()
            if getattr(before, key) and getattr(before, key) != getattr(after, key)
        ]
        if lost and was_saved not in self.stored.own:
            text = f"“{name}” replaced this chat’s {' and '.join(lost)}."
            self._alerts.offer_undo(text, lambda: self._setups.set(before))

    def save(self, name: str, *, with_model: bool) -> None:
        """Store the open chat's set-up. Replacing a preset can be undone."""
        name = stored.checked_name(name)
        replaced = self.stored.own.get(name)
        setup = self._templates.for_model_in_use(self._setups.current)
        holds = EVERYTHING if with_model and setup.model else ANY_MODEL
        self._put(Preset(name, setup, holds))
        self._setups.change(preset=name)
        if replaced:
            self._alerts.offer_undo(f"Updated the preset “{name}”.", lambda: self._put(replaced))

    def update(self, name: str) -> None:
        self.save(name, with_model="model" in self.stored.own[name].holds)

    def rename(self, name: str, new_name: str) -> None:
        new_name = stored.checked_name(new_name)
        stored.rename(name, new_name)
        self._setups.change(preset=new_name)
        self.reload()

    def delete(self, name: str) -> None:
        def undo() -> None:
            restored = replace(preset, name=self.stored.free_name(name))
            self._put(restored)
            if was_default:
                self.set_default(restored.name)

        preset, was_default = self.stored.own[name], self.stored.default == name
        stored.delete(name)
        self.reload()
        self._alerts.offer_undo(f"Deleted the preset “{name}”.", undo)

    def set_default(self, name: str) -> None:
        stored.set_default(name)
        self._setups.forget_blank()
        self.reload()

    def use_for_new_chats(self) -> None:
        """Have new chats start like the open one, saving its set-up if no preset holds it all."""
        preset, now = self.stored.all.get(self.current), self._comparable(self._setups.current)
        if preset and self._comparable(preset.applied_to(ChatSetup())) == now:
            self.set_default(preset.name)
        else:
            # A template is of no use without its model.
            self.save(MY_DEFAULTS, with_model=self._templates.chosen != self._templates.usual)
            self.set_default(MY_DEFAULTS)

    def export(self, name: str, path: Path) -> None:
        from fireside.chats.preset_file import write_preset

        write_preset(self.stored.own[name], path)
        self._alerts.show(Alert(f"Exported “{name}” to {path}.", is_error=False))

    def import_file(self, path: Path) -> None:
        """Add a file's preset beside the others. It is applied only when the user chooses it."""
        from fireside.chats.preset_file import read_preset

        preset, skipped = read_preset(path)
        twins = (it for it in self.stored.own.values() if it.as_json() == preset.as_json())
        if twin := next((it for it in twins if it.name.startswith(preset.name)), None):
            preset = twin
        else:
            preset = replace(preset, name=self.stored.free_name(preset.name))
            self._put(preset)
        left_out = f" Left out, as not valid: {', '.join(skipped)}." if skipped else ""
        remedy = AlertAction("Use it here", lambda: self._use_if_there(preset.name))
        text = f"Imported the preset “{preset.name}”.{left_out}"
        self._alerts.show(Alert(text, remedy, is_error=False))

    def _use_if_there(self, name: str) -> None:
        self.use(self.stored.find(name).name)

    def _put(self, preset: Preset) -> None:
        stored.save(preset)
        self.reload()

    def _after(self, preset: Preset) -> ChatSetup:
        setup = preset.applied_to(self._setups.current)
        if preset.name == MODEL_DEFAULTS and self._templates.is_for_model_in_use(setup):
            return replace(setup, template=self._templates.usual)
        return setup

    def _comparable(self, setup: ChatSetup) -> ChatSetup:
        setup = self._templates.for_model_in_use(setup)
        return replace(setup, preset="", reasoning=reasoning_of(setup))
