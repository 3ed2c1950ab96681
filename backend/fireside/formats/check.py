"""Checking a format before any work, and a finished document after it. Needs no model."""

import functools
from dataclasses import dataclass

from fireside.formats.helper import Helper
from fireside.values.cancel import Cancel
from fireside.values.errors import FormatError
from fireside.values.format import Format

_MOST_KEPT = 32
_helper = functools.cache(Helper)
_checked: dict[Format, "Checked"] = {}


@dataclass(frozen=True)
class Checked:
    grammar: str = ""
    """For llguidance, unless the format is GBNF."""
    unenforced: tuple[str, ...] = ()

    @property
    def warning(self) -> str:
        if not self.unenforced:
            return ""
        return f"Checked afterwards, but not enforced while writing: {', '.join(self.unenforced)}."


def check(of: Format, cancel: Cancel) -> Checked:
    """Raise a `FormatError` that has the fault's place, if there is one."""
    if not (checked := _checked.get(of)):
        if of.kind == "gbnf":
            _helper().call("gbnf.check", of, cancel=cancel)
            checked = Checked()
        else:
            grammar, unenforced = _helper().call("grammar.compile_format", of, cancel=cancel)
            checked = Checked(grammar, tuple(unenforced))
        if len(_checked) >= _MOST_KEPT:
            _checked.clear()
        _checked[of] = checked
    return checked


def violation(of: Format, document: str, cancel: Cancel) -> str:
    """Return why a document that the mask let through is invalid, or nothing."""
    if of.kind != "json_schema":
        return ""
    try:
        return str(_helper().call("schema.violation", of.text, document, cancel=cancel))
    except FormatError:
        return "It could not be checked in the time allowed."
