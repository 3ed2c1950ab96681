"""The side panel with the settings for the next reply."""

from collections.abc import Iterable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QWidget

from fireside.values.options import declared
from fireside.values.overflow import Overflow
from fireside.values.sampling import CUTTING_STAGES, Sampling, uses_mirostat
from fireside_gui.settings.engine_section import EngineSection
from fireside_gui.settings.option_control import OptionGroup
from fireside_gui.settings.preset_picker import PresetPicker
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.widgets.basic import STRETCH, Label, TextBox, column, scrolling
from fireside_gui.widgets.chips import ChipList
from fireside_gui.widgets.fold import Fold

_WIDTH = 290
_COMMON = ("temperature", "top_p", "min_p", "repeat_penalty")
_OF_THE_REPLY = ("max_tokens",)
_UNUSED_BY_MIROSTAT = {"min_keep", "adaptive_target", "adaptive_decay"}.union(
    *CUTTING_STAGES.values()
)


class SettingsPanel(QFrame):
    """Presets, the system prompt, and the sampling, overflow and engine options."""

    def __init__(self, options: ReplyOptions, models: Models, local_models: LocalModels) -> None:
        super().__init__()
        self._options, self._models = options, models
        self._sampling_groups: list[OptionGroup] = []
        self.presets = PresetPicker(options)
        self.system = TextBox("System prompt", placeholder="How the model should behave")
        self.system.setFixedHeight(84)
        self.stops = ChipList("Reverse prompts")
        self._overflow = OptionGroup(Overflow, declared(Overflow), options.set_overflow)
        rest = [name for name in declared(Sampling) if name not in _COMMON + _OF_THE_REPLY]
        self._engine = Fold("Engine", lambda: EngineSection(models, local_models))
        content = column(
            Label("Preset", "heading"),
            self.presets,
            8,
            Label("System prompt", "heading"),
            self.system,
            8,
            Label("Sampling", "heading"),
            self._sampling_group(_COMMON),
            Fold("More samplers and their order", lambda: self._sampling_group(rest)),
            4,
            Label("Reverse prompts", "heading"),
            self.stops,
            8,
            Label("Length", "heading"),
            self._sampling_group(_OF_THE_REPLY),
            4,
            self._overflow,
            self._engine,
            STRETCH,
            margins=(16, 18, 16, 16),
        )
        self._area = scrolling(content)
        self.setProperty("look", "panel")
        self.setAccessibleName("Settings")
        self.setFixedWidth(_WIDTH)
        self.setLayout(column(self._area))
        self._refresh()
        self.system.textChanged.connect(lambda: options.set_system(self.system.text()))
        self.stops.changed.connect(options.set_stop)
        options.changed.connect(self._refresh)
        models.changed.connect(self._disable_what_does_not_apply)

    def reveal_engine(self) -> None:
        self._engine.set_open(True)
        bar = self._area.verticalScrollBar()
        # The section has no position until Qt has laid it out.
        QTimer.singleShot(50, self, lambda: bar.setValue(self._engine.y()))

    def _sampling_group(self, names: Iterable[str]) -> QWidget:
        group = OptionGroup(Sampling, names, self._set_sampling)
        group.show_values(self._options.sampling)
        self._sampling_groups.append(group)
        self._disable_what_does_not_apply()
        return group

    def _disable_what_does_not_apply(self) -> None:
        dialect = remote.service.dialect if (remote := self._models.remote) else None
        for control in self._overflow.controls.values():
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
            self.system.setPlainText(options.system)
        if self.stops.texts != options.stop:
            self.stops.set_texts(options.stop)
        self._overflow.show_values(options.overflow)
        for group in self._sampling_groups:
            group.show_values(options.sampling)
        self._disable_what_does_not_apply()
