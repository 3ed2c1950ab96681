"""The control for one declared option, by the kind of its value."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QSlider, QWidget

from fireside.values.domains import Choice, FilePath, Many, Named, Number, Order, Switch
from fireside.values.errors import InputError
from fireside.values.options import Option, Options, declared
from fireside.values.sampling import STAGE_TITLES
from fireside_gui.widgets.basic import (
    STRETCH,
    Button,
    Label,
    Part,
    column,
    frame,
    refill,
    row,
    tooltip,
)
from fireside_gui.widgets.chips import ChipList, spelled
from fireside_gui.widgets.picker import Face, Picker


class OptionControl(QWidget):
    """The control for one declared option, with its help and any problem with its value."""

    changed = Signal(str, object)
    """Carries the option's name and its value, or `None` for its default."""

    def __init__(self, option: Option) -> None:
        super().__init__()
        self.option = replace(
            option,
            label=option.plain_label or option.label,
            summary=option.plain_summary or option.summary,
            unset=option.plain_unset or option.unset,
        )
        if option.plain_label or option.plain_summary:
            self.setToolTip(tooltip(f"{option.label} ({option.long_flag}). {option.summary}"))
        self.problem = Label(look="problem", wrap=True)
        self.help = Label(self.option.summary, "hint", wrap=True)
        self.setLayout(column(*self.build(), self.help, self.problem, spacing=3))
        self.problem.hide()

    def build(self) -> Iterable[Part]:
        raise NotImplementedError

    def show_value(self, value: Any) -> None:
        raise NotImplementedError

    def offer(self, read: Callable[[], object]) -> None:
        try:
            value = read()
        except InputError as error:
            self.problem.say(str(error))
        else:
            self.problem.say("")
            self.changed.emit(self.option.name, value)

    def disable_because(self, reason: str) -> None:
        """With no reason, enable it."""
        self.setDisabled(bool(reason))
        self.help.setText(reason or self.option.summary)

    def name_for_screen_readers(self, *controls: QWidget) -> None:
        for control in controls:
            control.setAccessibleName(self.option.label)
            control.setAccessibleDescription(self.option.summary)


class _Slider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the panel must not change a setting on the way.


class NumberControl(OptionControl):
    """A value to type over, with a slider where the option has a usual range."""

    def build(self) -> Iterable[Part]:
        option = self.option
        self._is_whole = isinstance(option.domain, Number) and option.domain.whole
        self._shown: float | None = None
        self._scale = 1 if self._is_whole else 100
        self.entry = QLineEdit(placeholderText=option.unset)
        self.entry.setProperty("look", "value")
        self.entry.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.entry.setFixedWidth(104 if option.unset else 64)
        self.entry.editingFinished.connect(self._on_typed)
        self.name_for_screen_readers(self.entry)
        yield row(Label(option.label), STRETCH, self.entry)
        if option.slider:
            self.slider = _Slider(Qt.Orientation.Horizontal)
            self.slider.setRange(*(round(end * self._scale) for end in option.slider))
            self.slider.setSingleStep(5 if self.slider.maximum() > 100 else 1)
            self.slider.valueChanged.connect(self._on_slid)
            self.name_for_screen_readers(self.slider)
            yield self.slider

    def show_value(self, value: float | None) -> None:
        if value != self._shown or not self.entry.isModified():
            self._shown = value
            self.problem.say("")
            self.entry.setText("" if value is None else self.option.domain.spell(value))
        if self.option.slider and value is not None:
            low, high = self.option.slider
            self.slider.blockSignals(True)
            self.slider.setValue(round(min(max(value, low), high) * self._scale))
            self.slider.blockSignals(False)

    def _on_slid(self, position: int) -> None:
        self.entry.setModified(False)
        self.offer(lambda: position if self._is_whole else position / self._scale)

    def _on_typed(self) -> None:
        def read() -> object:
            value = self.option.parse(typed) if typed else None
            self.entry.setModified(False)
            return value

        typed = self.entry.text().strip()
        typed = re.sub(r",(?=\d{3}\b)", "", typed) if self._is_whole else typed.replace(",", ".")
        if self.entry.isModified():
            self.offer(read)


class SwitchControl(OptionControl):
    """The control for a boolean option."""

    def build(self) -> Iterable[Part]:
        self.box = QCheckBox(self.option.label)
        self.box.clicked.connect(lambda: self.offer(self.box.isChecked))
        self.name_for_screen_readers(self.box)
        yield self.box

    def show_value(self, value: bool) -> None:
        self.box.setChecked(value)


class TextControl(OptionControl):
    """The control for an option that is a line of text."""

    def build(self) -> Iterable[Part]:
        self.entry = QLineEdit(placeholderText=self.option.unset)
        self.entry.editingFinished.connect(self._on_typed)
        self.name_for_screen_readers(self.entry)
        return Label(self.option.label), self.entry

    def show_value(self, value: str | None) -> None:
        if not self.entry.isModified():
            self.entry.setText(value or "")

    def _on_typed(self) -> None:
        self.entry.setModified(False)
        self.offer(lambda: self.entry.text().strip() or None)


class _ChoicePicker(Picker):
    def __init__(self, control: OptionControl, titles: dict[str, str]) -> None:
        super().__init__(control.option.label)
        self._control = control
        self._titles = titles

    def fill_menu(self) -> None:
        for name, title in self._titles.items():
            choose = functools.partial(self._control.offer, functools.partial(str, name))
            self.offer(title, choose, is_current=title == self.face.title)


class ChoiceControl(OptionControl):
    """The control for an option that is one of several names."""

    def build(self) -> Iterable[Part]:
        assert isinstance(self.option.domain, Choice)
        names = self.option.domain.names
        self._titles = dict(
            zip(names, self.option.plain_choices or map(_title, names), strict=True)
        )
        self.picker = _ChoicePicker(self, self._titles)
        return Label(self.option.label), self.picker

    def show_value(self, value: str) -> None:
        self.picker.show_face(Face(self._titles[value]))


class ListControl(OptionControl):
    """The control for an option that is a list, whose items are typed one at a time."""

    def build(self) -> Iterable[Part]:
        self.chips = ChipList(self.option.label)
        self.chips.changed.connect(self._on_changed)
        return Label(self.option.label), self.chips

    def show_value(self, value: object) -> None:
        if (texts := self.option.storable(value)) != self.chips.texts:
            self.chips.set_texts(texts)

    def _on_changed(self, texts: list[str]) -> None:
        self.offer(lambda: self.option.clean(texts))
        if not self.problem.isHidden():  # The new item goes back, to be corrected.
            self.chips.set_texts(texts[:-1])
            self.chips.entry.setText(spelled(texts[-1]))


class OrderControl(OptionControl):
    """The control that reorders the sampler chain."""

    def build(self) -> Iterable[Part]:
        self._order: list[str] = []
        self._rows = {name: self._row(name, title) for name, title in STAGE_TITLES.items()}
        self._list = column(spacing=0, margins=(10, 6, 6, 6))
        return Label(self.option.label), frame(self._list, "card")

    def show_value(self, value: tuple[str, ...]) -> None:
        order = list(dict.fromkeys([*value, *STAGE_TITLES]))
        if order != self._order:
            self._order = order
            refill(self._list, [self._rows[name] for name in order])

    def _row(self, name: str, title: str) -> QWidget:
        buttons = (
            Button(
                "",
                functools.partial(self._move, name, step),
                "tiny",
                icon_name=f"chevron-{way}",
                name=f"Move {title} {way}",
            )
            for way, step in (("up", -1), ("down", 1))
        )
        return frame(row(Label(title), STRETCH, *buttons, spacing=0))

    def _move(self, name: str, step: int) -> None:
        order = [each for each in self._order if each != name]
        order.insert(max(0, self._order.index(name) + step), name)
        self.offer(lambda: tuple(order))


_CONTROLS: dict[type, type[OptionControl]] = {
    Number: NumberControl,
    Switch: SwitchControl,
    Choice: ChoiceControl,
    Named: TextControl,
    FilePath: TextControl,
    Many: ListControl,
    Order: OrderControl,
}


class OptionGroup(QWidget):
    """Controls for some options of a group."""

    def __init__(
        self,
        group: type[Options],
        names: Iterable[str],
        on_change: Callable[[str, object], object],
    ) -> None:
        super().__init__()
        options = declared(group)
        self.controls = {
            name: _CONTROLS[type(options[name].domain)](options[name]) for name in names
        }
        self.setLayout(column(*self.controls.values(), spacing=14))
        for control in self.controls.values():
            control.changed.connect(on_change)

    def show_values(self, values: Options) -> None:
        for name, control in self.controls.items():
            control.show_value(getattr(values, name))


def _title(name: str) -> str:
    return name.capitalize() if name.isalpha() else name.upper()
