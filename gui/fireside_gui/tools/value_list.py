"""A server's variables or headers, as rows of a name and a masked value."""

from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QWidget

from fireside.tools.mcp.secret_values import Values, is_reference
from fireside.values.errors import InputError
from fireside_gui.widgets.basic import STRETCH, Button, Label, column, refill, row


class ValueRow(QWidget):
    """A value that is in the keyring is never read for this: left empty, it stays as it is."""

    def __init__(
        self, noun: str, name: str, value: str | None, remove: Callable[["ValueRow"], object]
    ) -> None:
        super().__init__()
        self._kept_as = name if value is None else None
        self.name = QLineEdit(name, placeholderText="Name")
        self.name.setAccessibleName(f"The {noun}’s name")
        hint = "Kept. Type to replace it" if value is None else "Value"
        self.value = QLineEdit(value or "", placeholderText=hint)
        self.value.setAccessibleName(f"The {noun}’s value")
        self._eye = Button("", self._mask, "flat", icon_name="eye", name="Show the value")
        self._eye.setCheckable(True)
        self._eye.setChecked(is_reference(value or ""))
        gone = Button(
            "", lambda: remove(self), "flat", icon_name="close", name=f"Remove the {noun}"
        )
        self.setLayout(layout := row(self.name, self.value, self._eye, gone, spacing=4))
        layout.setStretch(0, 2)
        layout.setStretch(1, 3)
        self._mask()

    def entry(self) -> tuple[str, str | None]:
        name, value = self.name.text().strip(), self.value.text()
        if value or self._kept_as is None:
            return name, value
        if name != self._kept_as:
            raise InputError(f"{self._kept_as} has another name now, so enter its value again.")
        return name, None

    def _mask(self) -> None:
        modes = QLineEdit.EchoMode
        self.value.setEchoMode(modes.Normal if self._eye.isChecked() else modes.Password)


class ValueList(QWidget):
    """The rows under a heading, and a button for one more."""

    def __init__(self, title: str, noun: str) -> None:
        super().__init__()
        self.rows: list[ValueRow] = []
        self._noun, self._list = noun, column(spacing=4)
        self._add = Button(f"Add a {noun}", self._add_row, "link")
        heading = row(Label(title, "heading"), STRETCH, self._add)
        self.setLayout(column(heading, self._list, spacing=4))

    def set_values(self, values: Values) -> None:
        self._show([ValueRow(self._noun, *each, self._remove) for each in values.items()])

    def values(self) -> Values:
        """Raises `InputError`, which never quotes a value."""
        values: dict[str, str | None] = {}
        for name, value in filter(any, map(ValueRow.entry, self.rows)):
            if not name:
                raise InputError(f"A {self._noun} has a value, but no name.")
            if name in values:
                raise InputError(f"Two {self._noun}s have the same name.")
            values[name] = value
        return values

    def _add_row(self) -> None:
        self._show([*self.rows, ValueRow(self._noun, "", "", self._remove)])
        self.rows[-1].name.setFocus()

    def _remove(self, gone: ValueRow) -> None:
        self._add.setFocus()
        self._show([each for each in self.rows if each is not gone])

    def _show(self, rows: list[ValueRow]) -> None:
        self.rows = rows
        refill(self._list, [*rows])
