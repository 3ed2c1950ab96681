"""Editing a format, which is checked as you type."""

import functools
import re
from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from fireside.formats.json_text import schema_from_sample
from fireside.formats.saved import NamedFormat, examples
from fireside.values.errors import FiresideError, FormatError
from fireside.values.format import Format, Kind
from fireside_gui.state.formats import CheckResult, Formats
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, row
from fireside_gui.widgets.chips import ChipList
from fireside_gui.widgets.picker import Face, Picker
from fireside_gui.widgets.source_box import SourceBox
from fireside_gui.widgets.tab_order import Dialog

_CHECK_DELAY_MS = 200
_SCHEMA_WORD = re.compile(
    r'"(\$schema|\$ref|enum|(any|one|all)Of)"|"type":\s*"(object|array|string|integer|number|boolean)"'
)
_LOOKS_LIKE_A_SAMPLE = "This looks like a sample. As a schema, it may allow any JSON at all."
_KINDS: dict[Kind, tuple[str, str]] = {
    "json_schema": ("JSON Schema", "Write a schema, or paste a sample of the JSON that you want."),
    "json": ("Any JSON", "Any JSON object or array. There is nothing to write here."),
    "choice": ("Choices", "One choice on each line."),
    "regex": ("Regular expression", "A pattern that the whole reply must match."),
    "gbnf": ("GBNF grammar", "llama.cpp's grammars, starting at the rule root."),
    "lark": ("Lark grammar", "llguidance's grammars, starting at the rule start."),
}
_TRIGGER_HELP = (
    "With a trigger, the model writes freely until it. The trigger is the start of the match."
)


class _Menu(Picker):
    def __init__(self, name: str, choices: dict[str, Callable[[], object]]) -> None:
        super().__init__(name)
        self._choices = choices
        self.show_face(Face(name))

    def fill_menu(self) -> None:
        for title, choose in self._choices.items():
            self.offer(title, choose, is_current=title == self.face.title)


class FormatEditor(Dialog):
    """The dialog that edits a format. An unsaved edit survives closing it, and a restart."""

    def __init__(self, parent: QWidget, formats: Formats) -> None:
        super().__init__(parent)
        self._formats = formats
        self._kind: Kind = "json_schema"
        self._original: NamedFormat | None = None
        self._timer = QTimer(self, singleShot=True, interval=_CHECK_DELAY_MS)
        kinds = _KINDS.items()
        self.kinds = _Menu(
            "Kind", {title: functools.partial(self._set_kind, it) for it, (title, _) in kinds}
        )
        self.examples = _Menu(
            "Examples",
            {each.name: functools.partial(self._take_example, each) for each in examples()},
        )
        self.text = SourceBox("Format text")
        self.status = Label(look="hint", wrap=True)
        self.problem = Label(look="problem", wrap=True)
        self.triggers = ChipList("Triggers")
        self.tells = QCheckBox("Tell the model the format, in front of your message")
        self.name = QLineEdit(placeholderText="Name")
        self._derive = Button("Turn this sample into a schema", self._derive_schema, "link")
        self._go = Button("Go to the line", self.text.go_to_mark, "link")
        self._delete = Button("Delete", self._delete_original)
        self._revert = Button("Revert", lambda: self._load(self._original))
        self.save_button = Button("Save and use", self._save, "primary")
        self._lay_out()
        self._timer.timeout.connect(lambda: self._check(self._show_result))
        for signal in (
            self.text.textChanged,
            self.triggers.changed,
            self.tells.toggled,
            self.name.textChanged,
        ):
            signal.connect(self._on_edit)

    def present(self, named: NamedFormat | None) -> None:
        self._original, unsaved = named, self._formats.unsaved(named)
        self._load(unsaved or named)
        self.text.document().clearUndoRedoStacks()
        self.show()
        self.raise_()
        self.activateWindow()
        self.text.setFocus()

    def _lay_out(self) -> None:
        self.name.setAccessibleName("Format name")
        self.name.setFixedWidth(200)
        result = row(self.status, self.problem, self._go)
        for label in (self.status, self.problem):
            label.setMinimumSize(1, 36)
            result.setStretchFactor(label, 1)
        close = Button("Close", self.reject)
        layout = column(
            row(self.kinds, self.examples, STRETCH, self._derive),
            self.text,
            result,
            Label("Triggers", "heading"),
            self.triggers,
            Label(_TRIGGER_HELP, "hint", wrap=True),
            4,
            self.tells,
            8,
            row(self._delete, self._revert, STRETCH, self.name, close, self.save_button),
            margins=(20, 18, 20, 18),
        )
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        self.setWindowTitle("Format – Fireside")
        self.resize_within_screen(720, 580)

    def _blank(self) -> NamedFormat:
        taken = {each.name for each in self._formats.own()}
        names = ("My format", *(f"My format {n}" for n in range(2, len(taken) + 2)))
        return NamedFormat(next(it for it in names if it not in taken), Format("json_schema"))

    def _load(self, named: NamedFormat | None) -> None:
        named = named or self._blank()
        self.name.setText(named.name)
        self.text.replace_text(_source(named.format))
        self.triggers.set_texts(list(named.triggers))
        self.tells.setChecked(named.tells)
        self._set_kind(named.format.kind)

    def _take_example(self, example: NamedFormat) -> None:
        self.text.replace_text(_source(example.format))
        self._set_kind(example.format.kind)

    def _set_kind(self, kind: Kind) -> None:
        self._kind = kind
        title, hint = _KINDS[kind]
        self.kinds.show_face(Face(title))
        self.text.setPlaceholderText(hint)
        self._on_edit()

    def _edited(self) -> NamedFormat:
        text = self.text.text()
        if self._kind == "choice":
            made = Format.choice(filter(None, map(str.strip, text.split("\n"))))
        else:
            made = Format(self._kind, text.strip("\n") if self._kind == "regex" else text)
        name, triggers = self.name.text().strip(), tuple(self.triggers.texts)
        return NamedFormat(name, made, triggers, self.tells.isChecked())

    def _on_edit(self) -> None:
        own = self._formats.own()
        others = {each.name for each in own if each != self._original}
        name = self.name.text().strip()
        is_copy = self._original and self._original in own and name != self._original.name
        self.save_button.relabel(
            "Replace and use" if name in others else "Save as new" if is_copy else "Save and use"
        )
        self._delete.setVisible(self._original in own)
        text = self.text.text().strip()
        self._derive.setVisible(
            self._kind == "json_schema" and bool(text) and not _SCHEMA_WORD.search(text)
        )
        self._formats.stop_checking()
        try:
            is_edited = self._edited() != (self._original or self._blank())
        except FormatError as error:
            self._show_result(error)
            return
        self._formats.keep_unsaved(self._original, self._edited() if is_edited else None)
        self._revert.setEnabled(is_edited)
        self._timer.start()

    def _check(self, then: Callable[[CheckResult], object]) -> None:
        self._timer.stop()
        try:
            if self._kind == "json" or self.text.text().strip():
                self._formats.check(self._edited(), then)
            else:
                self._set_status("", "")
        except FormatError as error:
            then(error)

    def _show_result(self, result: CheckResult) -> None:
        if isinstance(result, str):
            fine = _LOOKS_LIKE_A_SAMPLE if not self._derive.isHidden() else "This format is sound."
            self._set_status(result or fine, "")
        else:
            self._set_status("", str(result), result.line if isinstance(result, FormatError) else 0)

    def _set_status(self, status: str, problem: str, line: int = 0) -> None:
        self.status.setText(status[:300])
        self.status.setVisible(not problem)
        self.problem.say(problem[:300])
        self.text.mark_line(line)
        self._go.setVisible(bool(line))
        self.save_button.setEnabled(bool(status))

    def _derive_schema(self) -> None:
        try:
            self.text.replace_text(schema_from_sample(self.text.text()))
        except FormatError as error:
            self._show_result(error)

    def _save(self) -> None:
        def save_if_valid(result: CheckResult) -> None:
            self._show_result(result)
            if isinstance(result, str):
                self._finish(lambda: self._formats.save(self._edited()))

        self.triggers.commit()
        self._check(save_if_valid)

    def _delete_original(self) -> None:
        if original := self._original:
            self._finish(lambda: self._formats.delete(original))

    def _finish(self, action: Callable[[], None]) -> None:
        try:
            action()
        except FiresideError as error:
            self.status.hide()
            self.problem.say(str(error))
        else:
            self._formats.keep_unsaved(self._original, None)
            self.accept()


def _source(of: Format) -> str:
    return "\n".join(of.choices) or of.text
