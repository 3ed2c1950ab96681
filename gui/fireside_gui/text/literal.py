"""Text that must show as it is: a call's arguments, and what a tool has said."""

import functools
import itertools
import re
from collections.abc import Iterator

from fireside.formats.json_text import indented
from fireside.values.text import is_visible, spelled_out
from fireside_gui.text.parts import Part, Span, Within, pieces, plain_chunks, styled

# Control characters, marks that reorder text, and tags, which a model reads and a person does not.
_DISGUISING = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]+"
)
_JSON_PIECE = re.compile(r"(?P<escape>\\.?)|(?P<spaces> {48,})|(?:[^\\ ]++| (?! {47}))++")
_KEY = re.compile(r' *"(?:[^"\\]|\\.)*+":')
_LINE = re.compile(r"(?:[^\\]|\\[^n]|\\$)*+(?:\\n)?")


def argument_parts(text: str, within: Within) -> list[Part]:
    """Lay out the JSON text of a call's arguments, whole or not, with nothing hidden.

    Long lines wrap, and every character that cannot be seen is spelled as JSON escapes it.
    """
    if text.strip() in ("", "{}"):
        return []
    lines = indented(text).split("\n")
    if lines[0] == "{":  # The outer braces say nothing.
        lines = [each.removeprefix("  ") for each in lines[1 : -1 if lines[-1] == "}" else None]]
    return [part for line in lines for part in _argument(line, within)]


def plain_parts(text: str, within: Within) -> list[Part]:
    """Lay out a text with no markup at all."""
    text = text.replace("\r\n", "\n").rstrip("\n")
    chunks = plain_chunks(_DISGUISING.sub(lambda found: spelled_out(found[0]), text))
    return [it for each in chunks for it in pieces(Part("literal", (styled(each),), within=within))]


def _argument(line: str, within: Within) -> Iterator[Part]:
    """A line break in a value shows as its escape, and breaks the line too."""
    key = found[0] if (found := _KEY.match(line)) else ""
    value = line[len(key) :]
    for number, each in enumerate(filter(None, _LINE.findall(value)) if value else [""]):
        yield from _line("" if number else key, each, within)


@functools.lru_cache(maxsize=4096)  # A call that streams is laid out again for each frame.
def _line(key: str, value: str, within: Within) -> list[Part]:
    return pieces(Part("literal", (*_spans(key, "quiet"), *_spans(value, "text")), within=within))


def _spans(text: str, color: str) -> Iterator[Span]:
    for piece in _JSON_PIECE.finditer(text):
        if piece["spaces"]:  # At the end of a line they take no room, however many they are.
            yield styled("·" * len(piece[0]), "accent")
        elif not piece["escape"] and is_visible(piece[0]):
            yield styled(piece[0], color)
        else:
            for is_plain, run in itertools.groupby(piece[0], is_visible):
                is_marked = piece["escape"] or not is_plain
                yield styled(spelled_out("".join(run)), "accent" if is_marked else color)
