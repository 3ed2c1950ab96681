"""The control for one declared option."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QLineEdit, QSlider, QWidget

from fireside.values.errors import InputError
from fireside.values.options import Option
from fireside_gui.widgets.basic import STRETCH, Label, column, row, tooltip


class _Slider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the panel must not change a setting on the way.


class OptionControl(QWidget):
    """A value to type over, with a slider where the option has a usual range."""

    changed = Signal(str, object)

    def __init__(self, option: Option) -> None:
        super().__init__()
        self.option = option
        self._scale = 1 if option.kind is int else 100
        self.entry = QLineEdit(placeholderText=option.unset)
        self.entry.setProperty("look", "value")
        self.entry.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.entry.setFixedWidth(96)
        self.entry.editingFinished.connect(self._on_typed)
        self.slider = _Slider(Qt.Orientation.Horizontal)
        self.problem = Label(look="problem", wrap=True)
        heading = row(Label(option.label), STRETCH, self.entry)
        self.setLayout(column(heading, self.slider, self.problem, spacing=3))
        self.setToolTip(tooltip(option.summary))
        for control in (self.entry, self.slider):
            control.setAccessibleName(option.label)
            control.setAccessibleDescription(option.summary)
        self.slider.setVisible(option.slider is not None)
        if option.slider:
            self.slider.setRange(*(round(end * self._scale) for end in option.slider))
            self.slider.valueChanged.connect(self._on_slid)

    def show_value(self, value: float | None) -> None:
        self.problem.say("")
        has_two_digits = (
            self.option.kind is float and value is not None and round(value, 2) == value
        )
        self.entry.setText(
            "" if value is None else f"{value:.2f}" if has_two_digits else str(value)
        )
        if self.option.slider and value is not None:
            low, high = self.option.slider
            self.slider.blockSignals(True)
            self.slider.setValue(round(min(max(value, low), high) * self._scale))
            self.slider.blockSignals(False)

    def _on_slid(self, position: int) -> None:
        self._accept(self.option.kind(position / self._scale))

    def _on_typed(self) -> None:
        if not self.entry.isModified():
            return
        typed = self.entry.text().strip().replace(",", "" if self.option.kind is int else ".")
        try:
            self._accept(self.option.parse(typed) if typed else self.option.default)
        except InputError as error:
            self.problem.say(str(error))

    def _accept(self, value: float | None) -> None:
        self.show_value(value)
        self.changed.emit(self.option.name, value)
