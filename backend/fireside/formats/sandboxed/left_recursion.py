"""Finding left recursion in GBNF. llama.cpp misses some, and names the place of none."""

import graphlib
import re
from dataclasses import dataclass, field

from fireside.formats.places import fault_at
from fireside.values.format import MAX_DEPTH

_WORD = re.compile(
    r'#.*|(?P<rule>[a-zA-Z0-9-]+)\s*::=|(?P<name>[a-zA-Z0-9-]+)|"(?:[^"\\]|\\.)*"'
    r"|\[(?:[^\]\\]|\\.)*\]|!?<[^>]*>|\{[^}]*\}|\S"
)
_OPTIONAL = re.compile(r"[*?]|\{\s*0\s*[,}].*")
_ENDLESS = re.compile(r"[*+]|\{.*,\s*\}")


@dataclass
class _Group:
    """What is known so far of a rule's body, or of a part of it in brackets."""

    has_empty_option: bool = False
    is_empty_before_last: bool = True
    is_last_empty: bool = True
    leading: set[str] = field(default_factory=set)
    """The rules that can come first."""

    @property
    def may_be_empty(self) -> bool:
        return self.has_empty_option or (self.is_empty_before_last and self.is_last_empty)

    def add(self, may_be_empty: bool, leading: set[str]) -> None:
        self.is_empty_before_last &= self.is_last_empty
        self.is_last_empty = may_be_empty
        if self.is_empty_before_last:
            self.leading |= leading


def first_use(grammar: str, name: str) -> int:
    return next((each.start() for each in _WORD.finditer(grammar) if each["name"] == name), 0)


def refuse_left_recursion(grammar: str, *, in_repeats: bool) -> None:
    """Repeating what may be empty is left recursion too, but llama.cpp copes with some of it."""
    starts: dict[str, int] = {}
    bodies: dict[str, list[re.Match[str]]] = {}
    body: list[re.Match[str]] = []
    for word in _WORD.finditer(grammar):
        if name := word["rule"]:
            starts[name] = word.start()
            body = bodies[name] = []
        elif not word[0].startswith("#"):
            body.append(word)
    empty: set[str] = set()
    while True:
        rules = {name: _read(grammar, words, empty, in_repeats) for name, words in bodies.items()}
        before, empty = empty, {name for name, rule in rules.items() if rule.may_be_empty}
        if empty == before:
            break
    try:
        graphlib.TopologicalSorter({name: rule.leading for name, rule in rules.items()}).prepare()
    except graphlib.CycleError as error:
        name = error.args[1][0]
        message = f"The rule {name} can begin with itself, and GBNF allows no left recursion"
        raise fault_at(grammar, starts[name], message) from None


def _read(grammar: str, words: list[re.Match[str]], empty: set[str], in_repeats: bool) -> _Group:
    groups = [_Group()]
    for word in words:
        text, group = word[0], groups[-1]
        if text == "(":
            if len(groups) > MAX_DEPTH:
                raise fault_at(
                    grammar, word.start(), f"This is over the limit of {MAX_DEPTH} levels"
                )
            groups.append(_Group())
        elif text == ")" and len(groups) > 1:
            groups[-2].add(groups.pop().may_be_empty, group.leading)
        elif text == "|":
            groups[-1] = _Group(has_empty_option=group.may_be_empty, leading=group.leading)
        elif text[0] in "*+?{":
            if in_repeats and group.is_last_empty and _ENDLESS.fullmatch(text):
                raise fault_at(grammar, word.start(), "This repeats something that may be empty")
            group.is_last_empty |= bool(_OPTIONAL.fullmatch(text))
        else:
            group.add(text == '""' or text in empty, {text} if word["name"] else set())
    return groups[0]
