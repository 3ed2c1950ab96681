"""Editing a template, with a preview of the prompt that it makes."""

import functools

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLineEdit, QWidget

from fireside.values.errors import FiresideError
from fireside.values.template import Template, is_jinja
from fireside_gui.state.templates import Preview, Templates
from fireside_gui.theme.style import font
from fireside_gui.widgets.basic import STRETCH, Button, Label, TextBox, column, frame, row
from fireside_gui.widgets.chips import ChipList, spelled
from fireside_gui.widgets.markup_view import MarkupView
from fireside_gui.widgets.tab_order import Dialog

_PREVIEW_DELAY_MS = 120
_HELP = "%1 is your message and %2 the reply. A text with {{ or {% is Jinja."
_WRAPPER_HELP = "%1 is the system prompt. With a %2, it goes inside your first message."


class TemplateEditor(Dialog):
    """The dialog that edits a template. Closing only hides it, so an unsaved edit survives."""

    def __init__(self, parent: QWidget, templates: Templates) -> None:
        super().__init__(parent)
        self._templates = templates
        self._original: Template | None = None
        self._is_edited = False
        self._timer = QTimer(self, singleShot=True, interval=_PREVIEW_DELAY_MS)
        self.name = QLineEdit(placeholderText="Name")
        self.name.setAccessibleName("Template name")
        self.text = TextBox("Template text")
        self.wrapper = TextBox("System wrapper", placeholder="Derived from the template")
        self.stops = ChipList("Reverse prompts of the template")
        self.implied = Label(look="hint", wrap=True)
        self.preview = MarkupView("Preview")
        self.problem = Label(look="problem", wrap=True)
        self.misfit = Label(look="badge", wrap=True)
        self.delete_button = Button("Delete", self._delete)
        self.revert_button = Button("Revert", self._load)
        self.save_button = Button("Save and use", self._save, "primary")
        self._lay_out()
        self._timer.timeout.connect(self._request_preview)
        for signal in (self.text.textChanged, self.wrapper.textChanged, self.stops.changed):
            signal.connect(self._on_edit)
        self.name.textChanged.connect(self._refresh_buttons)

    def present(self) -> None:
        if not self._is_edited:
            self._load()
        self.show()
        self.raise_()
        self.activateWindow()
        self.text.setFocus()

    def _lay_out(self) -> None:
        for box in (self.text, self.wrapper):
            box.setFont(font(-1, fixed=True))
        self.wrapper.setFixedHeight(74)
        self._wrapper_section = frame(
            column(
                Label("System wrapper", "heading"),
                self.wrapper,
                Label(_WRAPPER_HELP, "hint", wrap=True),
                spacing=6,
            )
        )
        editor = column(
            Label("Template", "heading"),
            self.text,
            self.problem,
            Label(_HELP, "hint", wrap=True),
            6,
            self._wrapper_section,
            6,
            Label("Reverse prompts", "heading"),
            self.stops,
            self.implied,
            spacing=6,
        )
        editor.setStretchFactor(self.text, 1)
        sides = row(
            editor,
            column(Label("Preview", "heading"), self.preview, self.misfit, spacing=6),
            spacing=18,
        )
        sides.setStretch(0, 1)
        sides.setStretch(1, 1)
        self.name.setFixedWidth(220)
        close = Button("Close", self.reject)
        buttons = row(
            self.delete_button, self.revert_button, STRETCH, self.name, close, self.save_button
        )
        self.setLayout(column(sides, buttons, spacing=16, margins=(20, 18, 20, 18)))
        self.setWindowTitle("Template – Fireside")
        self.resize_within_screen(780, 560)

    def _load(self) -> None:
        template = self._templates.current or self._templates.built_in()[0]
        self._original = template if template in self._templates.saved() else None
        self.text.setPlainText(template.text)
        self.wrapper.setPlainText(template.system)
        self.stops.set_texts(list(template.stop))
        self.name.setText(template.name if self._original else self._unused_name())
        self._is_edited = False
        self._refresh_buttons()
        self._request_preview()

    def _unused_name(self) -> str:
        taken = {each.name for each in self._templates.saved()}
        names = ("My template", *(f"My template {n}" for n in range(2, len(taken) + 2)))
        return next(name for name in names if name not in taken)

    def _edited(self) -> functools.partial[Template]:
        text = self.text.text()
        return functools.partial(
            Template,
            text,
            name=self.name.text().strip(),
            system="" if is_jinja(text) else self.wrapper.text(),
            stop=self.stops.texts,
        )

    def _on_edit(self) -> None:
        self._is_edited = True
        self._refresh_buttons()
        self._timer.start()

    def _refresh_buttons(self) -> None:
        name = self.name.text().strip()
        others = {each.name for each in self._templates.saved() if each != self._original}
        self.save_button.relabel("Replace and use" if name in others else "Save and use")
        self.delete_button.setVisible(self._original is not None)
        self.revert_button.setEnabled(self._is_edited)

    def _request_preview(self) -> None:
        self._timer.stop()
        self._wrapper_section.setVisible(not is_jinja(self.text.text()))
        self._templates.preview(self._edited(), self._show_preview)

    def _show_preview(self, preview: Preview) -> None:
        self.problem.say((preview.error or preview.warning)[:400])
        self.misfit.say(preview.misfit)
        self.save_button.setEnabled(not preview.error)
        self.preview.show_text(preview.text, preview.controls)
        implied = ", ".join(map(spelled, preview.implied_stops))
        self.implied.say(f"From its markers: {implied}" if implied else "")

    def _save(self) -> None:
        self.stops.commit()
        self._timer.stop()
        edited = self._edited()
        self._templates.preview(edited, lambda preview: self._save_if_valid(edited, preview))

    def _save_if_valid(self, edited: functools.partial[Template], preview: Preview) -> None:
        self._show_preview(preview)
        if preview.error:
            return
        try:
            self._templates.save(edited())
        except FiresideError as error:
            self.problem.say(str(error))
        else:
            self._finish()

    def _delete(self) -> None:
        assert self._original
        try:
            self._templates.delete(self._original)
        except FiresideError as error:
            self.problem.say(str(error))
        else:
            self._finish()

    def _finish(self) -> None:
        self._is_edited = False
        self.accept()
