"""The side panel: what shapes the next reply."""

from PySide6.QtWidgets import QFrame

from fireside.values.options import declared
from fireside.values.sampling import Sampling
from fireside_gui.settings.option_control import OptionControl
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.widgets.basic import STRETCH, Label, TextBox, column, scrolling
from fireside_gui.widgets.chips import ChipList

_WIDTH = 290


class SettingsPanel(QFrame):
    def __init__(self, options: ReplyOptions) -> None:
        super().__init__()
        self.system = TextBox("System prompt", placeholder="How the model should behave")
        self.system.setFixedHeight(96)
        self.system.setPlainText(options.system)
        self.system.textChanged.connect(lambda: options.set_system(self.system.text()))
        self.controls = {name: OptionControl(each) for name, each in declared(Sampling).items()}
        for name, control in self.controls.items():
            control.show_value(getattr(options.sampling, name))
            control.changed.connect(options.set_sampling)
        self.stops = ChipList("Reverse prompts")
        self.stops.set_texts(options.stop)
        self.stops.changed.connect(options.set_stop)
        content = column(
            Label("System prompt", "heading"),
            self.system,
            10,
            Label("Sampling", "heading"),
            column(*self.controls.values(), spacing=12),
            10,
            Label("Reverse prompts", "heading"),
            self.stops,
            Label("A reply ends at any of these, and at the template’s own.", "hint", wrap=True),
            STRETCH,
            margins=(16, 18, 16, 16),
        )
        self.setProperty("look", "panel")
        self.setAccessibleName("Settings")
        self.setFixedWidth(_WIDTH)
        self.setLayout(column(scrolling(content)))
