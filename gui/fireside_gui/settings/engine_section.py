"""The engine's options for the current model."""

from PySide6.QtWidgets import QFileDialog, QWidget

from fireside.values.engine import Engine, adapters_of
from fireside.values.info import context_warning
from fireside.values.options import declared
from fireside_gui.settings.option_control import OptionGroup
from fireside_gui.state.local_models import LocalModels
from fireside_gui.state.models import Models
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, row, tooltip

_ABOUT_TUNING = (
    "Measures threads, batch size, flash attention and cache type. It takes a few minutes."
)


class ContextSection(QWidget):
    """The one engine option that most people need: the context size."""

    def __init__(self, models: Models) -> None:
        super().__init__()
        self._models = models
        self.options = OptionGroup(Engine, ["context"], models.set_engine)
        self._apply = Button("Reload the model to apply it", models.reload, "primary")
        self.setLayout(column(self.options, self._apply))
        models.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        models = self._models
        self.options.show_values(models.engine)
        self.options.controls["context"].disable_because(_why_no_engine(models))
        is_changed = models.engine.context != models.engine_in_use.context
        self._apply.setVisible(models.needs_reload and is_changed)


class EngineSection(QWidget):
    """The controls for `Engine`, with the buttons that reload and tune the model."""

    def __init__(self, models: Models, local_models: LocalModels) -> None:
        super().__init__()
        self._models, self._local_models = models, local_models
        self.options = OptionGroup(Engine, declared(Engine), models.set_engine)
        self.subject = Label(look="hint", wrap=True)
        self.warning = Label(look="problem", wrap=True)
        self._apply = Button("Reload with these settings", models.reload, "primary")
        for name, button in (
            ("lora", Button("Choose an adapter…", self._add_adapter, "link")),
            ("draft_model", self._chooser("draft_model", "Choose a draft model")),
            ("mmproj", self._chooser("mmproj", "Choose a projector")),
        ):
            layout = self.options.controls[name].layout()
            assert layout
            layout.addWidget(frame(row(button, STRETCH)))
        self._tune = Button("Tune for this computer", models.tune)
        self._tune.setToolTip(tooltip(_ABOUT_TUNING))
        self.setLayout(
            column(self.subject, self._tune, self._apply, self.warning, self.options, spacing=10)
        )
        models.changed.connect(self._refresh)
        local_models.changed.connect(self._refresh)
        self._refresh()

    def _add_adapter(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Choose a LoRA adapter", "", "GGUF (*.gguf)")
        if name:
            self._models.set_engine("lora", (*adapters_of(self._models.engine), (name, 1.0)))

    def _chooser(self, option: str, title: str) -> Button:
        def choose() -> None:
            folder = str(self._models.path.parent) if self._models.path else ""
            name, _ = QFileDialog.getOpenFileName(self, title, folder, "GGUF (*.gguf)")
            if name:
                self._models.set_engine(option, name)

        return Button(f"{title}…", choose, "link")

    def _refresh(self) -> None:
        models, info = self._models, self._models.info
        self.setEnabled(models.path is not None)
        plan = self._local_models.plan(models.path) if models.path else None
        about = [
            f"For {models.path.name}." if models.path else _why_no_engine(models),
            *(plan.summary if plan else ()),
        ]
        self.subject.setText(" ".join(about))
        self.options.show_values(models.engine)
        self._tune.setEnabled(not models.coming)
        self._apply.setVisible(models.needs_reload)
        self.warning.say(
            context_warning(models.engine.context or 0, info.trained_context) if info else ""
        )


def _why_no_engine(models: Models) -> str:
    if models.remote:
        return "A remote model's engine is set on its server."
    return "" if models.path else "Choose a model first."
