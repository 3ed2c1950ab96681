"""The side panel with the open chat's settings."""

from collections.abc import Iterable

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLineEdit, QWidget

from fireside.values.options import declared
from fireside.values.overflow import Overflow
from fireside.values.sampling import CUTTING_STAGES, Sampling, uses_mirostat
from fireside_gui.settings.engine_section import ContextSection, EngineSection
from fireside_gui.settings.option_control import OptionGroup
from fireside_gui.settings.preset_picker import PresetPicker
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Label, column, frame, scrolling
from fireside_gui.widgets.chips import ChipList
from fireside_gui.widgets.fold import Fold
from fireside_gui.widgets.growing_box import GrowingBox
from fireside_gui.widgets.tab_order import TabOrdered

_WIDTH = 290
_EVERYDAY = ("temperature", "repeat_penalty", "max_tokens")
_WELL_KNOWN = ("top_k", "top_p", "min_p", "seed")
_SYSTEM_EXAMPLE = "How the model should behave. For example: Answer briefly, in plain English."
_ABOUT_STOPS = "A reply ends just before any of these, which are also called reverse prompts."
_UNUSED_BY_MIROSTAT = {"min_keep", "adaptive_target", "adaptive_decay"}.union(
    *CUTTING_STAGES.values()
)


class SettingsPanel(TabOrdered):
    """The preset and the settings that most people need, with the rest folded under Advanced."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        options, models = self._options, self._models = state.options, state.models
        self._sampling_groups: list[OptionGroup] = []
        self._overflow_groups: list[OptionGroup] = []
        self.presets = PresetPicker(state)
        self.system = GrowingBox("Instructions (system prompt)", _SYSTEM_EXAMPLE, 6, 18)
        self.stops = ChipList("Stop texts")
        self._engine = Fold("Engine", lambda: EngineSection(models, state.local_models))
        self._advanced = Fold("Advanced", self._advanced_section)
        content = column(
            Label("Settings for this chat", "strong"),
            self.presets,
            8,
            Label("Instructions (system prompt)", "heading"),
            self.system,
            8,
            Label("Replies", "heading"),
            self._sampling_group(_EVERYDAY),
            8,
            Label("Long chats", "heading"),
            ContextSection(models),
            4,
            self._overflow_group("mode"),
            4,
            self._advanced,
            STRETCH,
            margins=(16, 18, 16, 16),
        )
        self.setAccessibleName("Settings")
        self.setFixedWidth(_WIDTH)
        self.setLayout(column(frame(column(scrolling(content)), "panel")))
        self._refresh()
        self.system.textChanged.connect(lambda: options.set_system(self.system.text()))
        self.stops.changed.connect(options.set_stop)
        options.changed.connect(self._refresh)
        state.setups.leaving.connect(self._finish_typing)
        models.changed.connect(self._disable_what_does_not_apply)

    def reveal_engine(self) -> None:
        self._advanced.set_open(True)
        self._engine.reveal()

    def _finish_typing(self) -> None:
        """What is half typed goes to the chat that it was typed for, and Undo stays there too."""
        focused = self.window().focusWidget()
        if isinstance(focused, QLineEdit) and self.isAncestorOf(focused):
            focused.editingFinished.emit()
        self.system.document().clearUndoRedoStacks()

    def _advanced_section(self) -> QWidget:
        rest = [name for name in declared(Sampling) if name not in _EVERYDAY + _WELL_KNOWN]
        return frame(
            column(
                Label("Stop texts"),
                self.stops,
                Label(_ABOUT_STOPS, "hint", wrap=True),
                6,
                self._overflow_group("share"),
                6,
                self._sampling_group(_WELL_KNOWN),
                Fold("More samplers and their order", lambda: self._sampling_group(rest)),
                self._engine,
            )
        )

    def _overflow_group(self, name: str) -> QWidget:
        group = OptionGroup(Overflow, [name], self._options.set_overflow)
        group.show_values(self._options.overflow)
        self._overflow_groups.append(group)
        return group

    def _sampling_group(self, names: Iterable[str]) -> QWidget:
        group = OptionGroup(Sampling, names, self._set_sampling)
        group.show_values(self._options.sampling)
        self._sampling_groups.append(group)
        self._disable_what_does_not_apply()
        return group

    def _disable_what_does_not_apply(self) -> None:
        dialect = remote.service.dialect if (remote := self._models.remote) else None
        for control in (it for group in self._overflow_groups for it in group.controls.values()):
            control.disable_because("The remote server decides this." if dialect else "")
        reasons = {}
        if uses_mirostat(self._options.sampling) and (not dialect or "mirostat" in dialect.options):
            reasons = dict.fromkeys(_UNUSED_BY_MIROSTAT, "Not used while Mirostat is on.")
        if dialect:
            lacking = declared(Sampling).keys() - dialect.options.keys()
            reasons |= dict.fromkeys(lacking, "Not sent to this remote server.")
        for group in self._sampling_groups:
            for name, control in group.controls.items():
                control.disable_because(reasons.get(name, ""))

    def _set_sampling(self, name: str, value: object) -> None:
        self._options.set_sampling(name, value)
        self._refresh()  # Also when nothing changed, as after clearing a default.

    def _refresh(self) -> None:
        options = self._options
        if self.system.text() != options.system:
            with QSignalBlocker(self.system):  # Showing a chat's text must not change it.
                self.system.setPlainText(options.system)
        if self.stops.texts != options.stop:
            self.stops.set_texts(options.stop)
        overflow, sampling = options.overflow, options.sampling
        for group in self._overflow_groups:
            group.show_values(overflow)
        for group in self._sampling_groups:
            group.show_values(sampling)
        self._disable_what_does_not_apply()
