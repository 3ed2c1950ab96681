"""Finding a syntax in a template's rendering of stand-in calls."""

import re
from collections.abc import Callable, Iterable, Sequence

from fireside.call_syntax import json_notation, python_notation, quoted_notation, tagged_notation
from fireside.call_syntax.notation import KEYS, TWO_STRINGS, Arguments, Notation
from fireside.call_syntax.parser import CallParser
from fireside.call_syntax.patterns import (
    ID,
    INDEX,
    NAME,
    PLACEHOLDER,
    as_regex,
    atoms,
    shared_atoms,
)
from fireside.call_syntax.syntax import CallSyntax
from fireside.values.reasoning import squeezed
from fireside.values.tools import Tool, ToolCall

Render = Callable[[Sequence[ToolCall]], str]
"""Returns just what a model would write for these calls, or nothing if the template refuses."""

_TEXT = {"type": "string", "description": "Text."}
_PROPERTIES = dict.fromkeys(KEYS, _TEXT) | {
    "probekey3": {"type": "integer", "description": "A number."},
    "probekey4": {"type": "array", "items": _TEXT, "description": "A list."},
}
TOOLS = tuple(
    Tool(name, "A probe.", {"type": "object", "properties": _PROPERTIES, "required": [KEYS[0]]})
    for name in ("probetool1", "probetool2")
)
_IDS = ("probeid01", "probeid02")
_MIXED = {KEYS[0]: "two words", "probekey3": 12, "probekey4": ["a", "b"]}
_LEARNERS = (
    json_notation.learn,
    python_notation.learn,
    quoted_notation.learn,
    tagged_notation.learn,
)


def probe_calls(*arguments: Arguments) -> list[ToolCall]:
    return [
        ToolCall(id_, it.name, each) for id_, it, each in zip(_IDS, TOOLS, arguments, strict=False)
    ]


def learn_syntax(render: Render, other_replies: str, specials: Iterable[str]) -> CallSyntax | None:
    """Return the syntax, if parsing what the template renders gives the same calls back.

    `other_replies` holds the markup of replies that call nothing.
    """

    def sample(arguments: Arguments) -> str:
        return render(probe_calls(arguments)).partition(TOOLS[0].name)[2]

    for learn in _LEARNERS:
        notation = learn(sample)
        syntax = notation and _around(notation, render, other_replies, specials)
        if syntax:
            calls = probe_calls(_MIXED, {})[: 1 if syntax.separator is None else 2]
            parser = CallParser(syntax, TOOLS)
            parser.feed(render(calls))
            if [(it.name, it.arguments) for it in parser.calls] == [
                (it.name, it.arguments) for it in calls
            ]:
                return syntax
    return None


def _around(
    notation: Notation, render: Render, other_replies: str, specials: Iterable[str]
) -> CallSyntax | None:
    one, two = (_split(notation, render(probe_calls(*[TWO_STRINGS] * count))) for count in (1, 2))
    if len(one) != 2 or NAME not in one[0]:
        return None
    opening, _, head = one[0].partition(NAME)
    tail, separator, head = one[1].rstrip(), None, NAME + head
    if len(two) == 3 and two[1].endswith(head):
        # What follows the last call as well as the first belongs to each call.
        tail = shared_atoms(two[1].removesuffix(head), tail, specials).rstrip()
        separator = two[1].removesuffix(head).removeprefix(tail)
    return CallSyntax(
        opening=opening,
        head=head,
        notation=notation,
        tail=tail,
        separator=separator,
        closing=one[1].removeprefix(tail).rstrip(),
        marker=_marker(opening, other_replies, specials),
    )


def _split(notation: Notation, rendered: str) -> list[str]:
    """Return the markup before, between and after the calls' arguments, with placeholders."""
    written = notation.write(TWO_STRINGS)
    parts = (
        rendered.split(written) if written in rendered else re.split(as_regex(written), rendered)
    )
    stand_ins = ((r"probetool\d", NAME), (r"probeid\d+", ID), (r"\b[012]\b", INDEX))
    for expression, placeholder in stand_ins:
        parts = [re.sub(expression, placeholder, each) for each in parts]
    return parts


def _marker(opening: str, other_replies: str, specials: Iterable[str]) -> str:
    """Return the opening up to its first tag, or further if other replies have that much too."""
    others, marker, has_tag = squeezed(other_replies), "", False
    for atom in atoms(PLACEHOLDER.split(opening)[0], specials):
        marker, has_tag = marker + atom, has_tag or (len(atom) > 1 and not atom[0].isalnum())
        if has_tag and squeezed(marker) not in others:
            return marker
    return marker if squeezed(marker) not in others and re.search(r"\w", marker) else ""
