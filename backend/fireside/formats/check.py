"""Validating a format before generation, and the finished reply after it. No model is needed."""

import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass

from fireside.formats.helper import new_helper
from fireside.values.cancel import Cancel
from fireside.values.errors import FormatError
from fireside.values.format import Format, is_json
from fireside.values.reasoning import TAG_PART
from fireside.values.text import well_formed

UNCHECKED = "It could not be checked"
"""How a `violation` begins that is no fault of the document's."""
_MOST_KEPT = 32
shared_helper = functools.cache(new_helper)
_checked: dict[Format, "Checked"] = {}


@dataclass(frozen=True)
class Checked:
    """A valid format: its compiled grammar, and the schema keywords that it does not enforce."""

    grammar: str = ""
    """For llguidance, unless the format is GBNF."""
    unenforced: tuple[str, ...] = ()

    @property
    def warning(self) -> str:
        ignored = [each for each in self.unenforced if each.startswith("format ")]
        groups = {
            "Checked afterwards, but not enforced while writing": [
                each for each in self.unenforced if each not in ignored
            ],
            "Not known, and so not enforced": ignored,
        }
        return " ".join(f"{what}: {', '.join(names)}." for what, names in groups.items() if names)


def check(of: Format, cancel: Cancel) -> Checked:
    """Compile a format in the helper process, or raise a `FormatError` with the fault's line."""
    if not (checked := _checked.get(of)):
        if of.kind == "gbnf":
            shared_helper().call("gbnf.check", of, cancel=cancel)
            checked = Checked()
        else:
            grammar, unenforced = shared_helper().call("grammar.compile_format", of, cancel=cancel)
            checked = Checked(grammar, tuple(unenforced))
        if len(_checked) >= _MOST_KEPT:
            _checked.clear()
        _checked[of] = checked
    return checked


def check_triggers(of: Format, triggers: Iterable[str], cancel: Cancel) -> None:
    """Refuse a trigger that the format cannot begin with.

    A trigger that looks like a tag passes, since only the model's vocabulary can tell whether it is
    a control token.
    """
    grammar = check(of, cancel).grammar
    for trigger in map(well_formed, triggers) if grammar else ():
        is_text = not TAG_PART.fullmatch(trigger)
        if is_text and not shared_helper().call(
            "grammar.may_begin", grammar, trigger, cancel=cancel
        ):
            raise unusable_trigger(trigger)


def unusable_trigger(trigger: str) -> FormatError:
    """Return the error for a trigger that the format cannot begin with."""
    return FormatError(
        f"The trigger {trigger!r} is part of the match, but the format does not allow a document "
        "to begin with it."
    )


def violation(of: Format, document: str, cancel: Cancel) -> str:
    """Return why a finished reply breaks its JSON Schema, or an empty string if it does not."""
    if of.kind != "json_schema":
        return ""
    try:
        return str(shared_helper().call("schema.violation", of.text, document, cancel=cancel))
    except FormatError:
        return f"{UNCHECKED} in the time allowed."


def mismatch(of: Format, document: str, cancel: Cancel) -> str:
    """Like `violation`, but for any format, and for a reply that no mask of ours has shaped."""
    if is_json(of.kind):
        try:
            json.loads(document)
        except (ValueError, RecursionError):
            return "It is not JSON."
        return violation(of, document, cancel)
    try:
        if of.kind == "gbnf":
            matches = shared_helper().call("gbnf.matches", of, document, cancel=cancel)
        else:
            grammar = check(of, cancel).grammar
            matches = shared_helper().call("grammar.matches", grammar, document, cancel=cancel)
    except FormatError:
        return f"{UNCHECKED} against the format."
    return "" if matches else "It does not follow the format."
