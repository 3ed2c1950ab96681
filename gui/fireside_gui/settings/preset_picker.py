"""Choosing, saving and deleting presets."""

import functools

from PySide6.QtWidgets import QLineEdit, QWidget

from fireside.values.errors import InputError
from fireside_gui.state.reply_options import ReplyOptions
from fireside_gui.widgets.basic import Label, column
from fireside_gui.widgets.picker import Face, Picker


class _Menu(Picker):
    def __init__(self, options: ReplyOptions, name: QLineEdit) -> None:
        super().__init__("Preset")
        self._options = options
        self._name = name

    def fill_menu(self) -> None:
        options, current = self._options, self._options.current_preset()
        for name in options.presets():
            self.offer(
                name, functools.partial(options.use_preset, name), is_current=name == current
            )
        self.separate()
        self.offer("Save as…", self._ask_for_name)
        if current in options.own_presets():
            self.offer(f"Delete “{current}”", lambda: options.delete_preset(current))

    def _ask_for_name(self) -> None:
        self._name.show()
        self._name.setFocus()


class PresetPicker(QWidget):
    """The menu of presets, and the field that names a new one."""

    def __init__(self, options: ReplyOptions) -> None:
        super().__init__()
        self._options = options
        self.name = QLineEdit(placeholderText="Name, then Enter")
        self.name.setAccessibleName("Name of the preset")
        self.name.returnPressed.connect(self._save)
        self.picker = _Menu(options, self.name)
        self._problem = Label(look="problem", wrap=True)
        self.setLayout(column(self.picker, self.name, self._problem, spacing=6))
        options.changed.connect(self._refresh)
        self._refresh()

    def _save(self) -> None:
        try:
            self._options.save_preset(self.name.text().strip())
        except InputError as error:
            self._problem.say(str(error))
        else:
            self.name.clear()
            self._refresh()

    def _refresh(self) -> None:
        self.picker.show_face(Face(self._options.current_preset() or "Custom"))
        self.name.setVisible(bool(self.name.text()))
        self._problem.say("")
