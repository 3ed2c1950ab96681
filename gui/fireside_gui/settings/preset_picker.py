"""Choosing presets, and saving, renaming, deleting, exporting and importing them."""

import functools
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QFileDialog, QLineEdit, QWidget

from fireside.chats.file_names import file_stem
from fireside.chats.presets import LONGEST_NAME
from fireside.values.errors import FiresideError
from fireside_gui.state.app_state import AppState
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, frame, row
from fireside_gui.widgets.picker import Face, Picker, add_choice
from fireside_gui.widgets.save_dialog import ask_where_to_save

_FILES = "Fireside presets (*.json);;All files (*)"


class _Menu(Picker):
    def __init__(self, fill: Callable[[], object]) -> None:
        super().__init__("Preset")
        self._fill = fill

    def fill_menu(self) -> None:
        self._fill()


class PresetPicker(QWidget):
    """The menu of presets, and the form that names one."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._presets, self._models = state.presets, state.models
        self._renamed = ""
        self.picker = _Menu(self._fill_menu)
        self.name = QLineEdit(placeholderText="Name", maxLength=LONGEST_NAME)
        self.name.setAccessibleName("Name of the preset")
        self.name.returnPressed.connect(self._submit)
        self.with_model = QCheckBox("With its model and template")
        self.with_model.setAccessibleName(self.with_model.text())
        self.with_model.setChecked(True)
        cancel = Button("Cancel", self._close_form, "link")
        save = Button("Save", self._submit, "link", name="Save the preset")
        self._form = frame(
            column(self.name, self.with_model, row(STRETCH, cancel, save, spacing=2), spacing=6)
        )
        self._default = Label(look="hint", wrap=True)
        self._default.setMinimumWidth(1)
        self.problem = Label(look="problem", wrap=True)
        self.problem.setMinimumWidth(1)
        self.setLayout(column(self.picker, self._form, self.problem, self._default, spacing=6))
        self._form.hide()
        for signal in (state.presets.changed, state.templates.changed):
            signal.connect(self._refresh)
        state.setups.opened.connect(self._form.hide)
        self._refresh()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and not self._form.isHidden():
            self._close_form()
        else:
            super().keyPressEvent(event)

    def _fill_menu(self) -> None:
        def offer(text: str, action: Callable[[], object]) -> None:
            menu.offer(text, functools.partial(self._attempt, action))

        presets, menu = self._presets, self.picker
        current, origin = presets.current, presets.origin
        for name in presets.stored.all:
            menu.offer(name, functools.partial(presets.use, name), is_current=name == current)
        menu.separate()
        if origin and origin != current:
            offer(f"Update “{origin}”", lambda: presets.update(origin))
        offer("Save as…", lambda: self._open_form(""))
        offer("Start new chats like this one", presets.use_for_new_chats)
        defaults = menu.submenu("New chats start with")
        for name in presets.stored.all:
            choose = functools.partial(self._attempt, functools.partial(presets.set_default, name))
            add_choice(defaults, name, choose, is_current=name == presets.stored.default)
        menu.separate()
        if origin:
            offer(f"Rename “{origin}”…", lambda: self._open_form(origin))
            offer(f"Export “{origin}”…", lambda: self._export(origin))
            offer(f"Delete “{origin}”", lambda: presets.delete(origin))
        offer("Import…", self._import)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except FiresideError as error:
            self.problem.say(str(error))

    def _open_form(self, renamed: str) -> None:
        self._renamed = renamed
        self.with_model.setVisible(not renamed and self._models.in_use is not None)
        self._form.show()
        self.name.setText(renamed)
        self.name.selectAll()
        self.name.setFocus()

    def _close_form(self) -> None:
        self.picker.setFocus()
        self._form.hide()
        self.problem.say("")

    def _submit(self) -> None:
        def store() -> None:
            if self._renamed:
                self._presets.rename(self._renamed, self.name.text())
            else:
                self._presets.save(self.name.text(), with_model=self.with_model.isChecked())
            self._close_form()

        self._attempt(store)

    def _export(self, name: str) -> None:
        suggestion = f"{file_stem(name, 'Preset')}.preset.json"
        if target := ask_where_to_save(self, "Export a preset", suggestion, _FILES):
            self._presets.export(name, target)

    def _import(self) -> None:
        source, _ = QFileDialog.getOpenFileName(self, "Import a preset", str(Path.home()), _FILES)
        if source:
            self._presets.import_file(Path(source))

    def _refresh(self) -> None:
        presets = self._presets
        current, origin = presets.current, presets.origin
        detail = "changed" if origin and not current else ""
        self.picker.show_face(Face(current or origin or "Custom", "Preset", detail))
        self._default.setText(f"New chats start with “{presets.stored.default}”.")
        self.problem.say("")
