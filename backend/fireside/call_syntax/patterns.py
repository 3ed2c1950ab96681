"""The markup around a call's parts, as text with placeholders."""

import re
from collections.abc import Iterable

from fireside.values.reasoning import split_at_tags

NAME, ID, INDEX, KEY = "\x01", "\x02", "\x03", "\x04"
"""Stand for a tool's name, a call's id, its number in the reply, and a parameter's name."""
PLACEHOLDER = re.compile(f"([{NAME}-{KEY}])")
NAME_CHARACTERS = r"\w.:/-"
_WORD_OR_SIGN = re.compile(r"\w+|.", re.DOTALL)
_AS_REGEX = {
    NAME: rf"(?P<name>[{NAME_CHARACTERS}]+)",
    ID: r"(?P<id>[\w-]+)",
    INDEX: r"\d+",
    KEY: r'(?P<key>[^/\n<>"][^\n<>"]*?)',
}


def atoms(text: str, specials: Iterable[str] = ()) -> list[str]:
    """Split markup where it may be cut: into tags, words and single signs."""
    parts = enumerate(split_at_tags(text, specials))
    return [
        it
        for at, part in parts
        for it in ([part] if _is_tag(at, part) else _WORD_OR_SIGN.findall(part))
    ]


def shared_atoms(first: str, second: str, specials: Iterable[str] = ()) -> str:
    """Return the markup that both begin with. It does not end within a tag or a word."""
    shared = ""
    for one, other in zip(atoms(first, specials), atoms(second, specials), strict=False):
        if one != other:
            break
        shared += one
    return shared


def filled(pattern: str, values: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values.get(found[0], found[0]), pattern)


def as_regex(pattern: str) -> str:
    """Return a regular expression that allows any white space before each atom of a pattern."""
    parts = [each for each in atoms(pattern) if not each.isspace()]
    expression = "".join(rf"\s*{_AS_REGEX.get(each) or re.escape(each)}" for each in parts)
    # Only the next character can tell that a name is over.
    return expression + rf"(?=[^{NAME_CHARACTERS}])" * (parts[-1:] == [NAME])


def _is_tag(place: int, part: str) -> bool:
    """Brackets around JSON or a placeholder only look like a tag."""
    return place % 2 == 1 and not (PLACEHOLDER.search(part) or "{" in part)
