"""One family's way of writing calls: a notation for the arguments, and the markup around them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fireside.call_syntax.json_notation import JsonNotation
from fireside.call_syntax.notation import Notation
from fireside.call_syntax.patterns import ID, INDEX, NAME, atoms, filled
from fireside.call_syntax.python_notation import PythonNotation
from fireside.values.template import Markup
from fireside.values.tools import ToolCall


class Trigger(NamedTuple):
    """Text that opens a call when a model writes it."""

    text: str
    syntax: "CallSyntax"
    is_anchored: bool
    """Whether it could be ordinary text, and so counts only where an answer begins."""
    resumes: str
    """The start of the syntax that `text` stands for."""


@dataclass(frozen=True, kw_only=True)
class CallSyntax:
    """A reply's calls are `opening`, each call with `separator` between them, and `closing`.

    A call is `head`, its arguments and `tail`. All of these are patterns, with placeholders.
    """

    opening: str
    head: str
    """It begins with the tool's name."""
    notation: Notation
    tail: str = ""
    separator: str | None = None
    """`None` if a reply can hold only one call."""
    closing: str = ""
    marker: str = ""
    """The start of `opening` that shows a call is coming. Without one, only a tool's name does."""
    lead: str = ""
    """The markers of an empty answer, where the template wants one before the calls."""

    def write(self, calls: Sequence[ToolCall]) -> str:
        parts = []
        for at, call in enumerate(calls):
            values = {NAME: call.name, ID: call.id, INDEX: str(at)}
            before = self.opening if at == 0 else self.separator or self.closing + self.opening
            parts += [filled(before + self.head, values), self.notation.write(call.arguments)]
            parts.append(filled(self.tail, values))
        return "".join([*parts, self.closing])

    def spells(self, token: str) -> bool:
        """Whether a control token is part of its markup."""
        return token in self._markup

    @functools.cached_property
    def _markup(self) -> str:
        example = ToolCall("", "", {"key": "text"})
        return "".join(each.lead + each.write([example] * 2) for each in self.variants)

    @property
    def variants(self) -> list["CallSyntax"]:
        """This syntax, and the ways in which models are known to depart from their template."""
        others = [
            replace(self, opening=opening, head=head or self.head, marker=opening, lead="")
            for start, opening, head in _DEPARTURES
            if self.opening.startswith(start)
        ]
        return [self, *others]

    def triggers(self, names: Sequence[str], *, is_beside_json: bool) -> list[Trigger]:
        """`is_beside_json` is for a reply that may be a document, which can begin like a call."""
        return [it for each in self.variants for it in each._triggers(names, is_beside_json)]

    def _triggers(self, names: Sequence[str], is_beside_json: bool) -> list[Trigger]:
        is_markup = self.marker.startswith("<") or any(
            len(each) > 1 and not each[0].isalnum() for each in atoms(self.marker)
        )
        if is_markup or (self.marker and not is_beside_json):
            return [Trigger(self.marker, self, not is_markup, self.marker)]
        triggers, brace = [], self.notation.write({})[:1]
        for name in names:
            call = filled(self.head, {NAME: name}) + brace
            triggers.append(Trigger(self.opening + call, self, True, self.opening + call))
            if self.separator and self.separator.strip(" ,;\n"):  # Then text may come before it.
                triggers.append(Trigger(self.separator + call, self, False, self.opening + call))
        return triggers


GENERAL = CallSyntax(
    opening='<tool_call>[{"name": "',
    head=f'{NAME}", "arguments": ',
    notation=JsonNotation(),
    tail="}",
    separator=', {"name": "',
    closing="]</tool_call>",
    marker="<tool_call>",
)
"""For a template that shows no syntax of its own."""

# These families' templates list tools and leave calls out, so their syntax cannot be learned.
_UNRENDERED = (
    replace(GENERAL, opening='<|tool_call|>[{"name": "', closing="]", marker="<|tool_call|>"),
    CallSyntax(
        opening="<|tool_call_start|>[",
        head=NAME,
        notation=PythonNotation(),
        separator=", ",
        closing="]<|tool_call_end|>",
        marker="<|tool_call_start|>",
    ),
)
_HARMONY_HEAD = f"{NAME} <|constrain|>json<|message|>"
# How a template's opening begins, and the opening and any other head that its models write.
_DEPARTURES = (
    ("to=functions.", "<|channel|>commentary to=functions.", _HARMONY_HEAD),
    ("to=functions.", "<|channel|>analysis to=functions.", _HARMONY_HEAD),
    ('{"name": "', '{"type": "function", "name": "', ""),
    ("<tool_call>\n<function=", "<function=", ""),
)


def syntax_named_in(template: str, markup: Markup) -> CallSyntax | None:
    """Return the syntax of a family whose marker is in the template or in the vocabulary."""
    named = (it for it in _UNRENDERED if it.marker in template or it.marker in markup.specials)
    return next(named, None)
