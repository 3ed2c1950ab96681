"""A schema's patterns are ECMAScript's. The mask reads Rust's syntax, and the check Python's."""

import functools
import re

import regex

_ESCAPE = (
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|[uxpP]\{[^{}]*\}|k<\w+>"
    r"|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|0[0-7]{0,2}|.)"
)
# ECMAScript has no [:alpha:], but schemas that were written for other engines do.
_MEMBER = rf"{_ESCAPE}|\[:\^?[a-z]+:\]|[^\]]"
# They also begin a class with a ], as in [^]]. In ECMAScript, that would leave a stray ] behind.
_LEADING_BRACKET = r"\](?=(?:\\.|[^\[\]\\])*+\])"
_PIECE = re.compile(
    rf"{_ESCAPE}|\[(?P<negated>\^?+)(?P<members>(?:{_LEADING_BRACKET})?+(?:{_MEMBER})*+)\]"
    r"|\[.*"  # A class that is never closed: each later [ would be scanned to the end too.
    r"|\{\d+(?:,\d*)?\}|.",
    re.DOTALL,
)
_RANGE = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)
_IS_A_SET = re.compile(r"\\[dDwWsSpP]|\[:")
_EVERYTHING = r"\x00-\U0010FFFF"
_ASCII_SETS = {
    r"\d": "0-9",
    r"\D": r"\x00-\x2F\x3A-\U0010FFFF",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-\x2F\x3A-\x40\x5B-\x5E\x60\x7B-\U0010FFFF",
    r"\s": r"\s\uFEFF",
}
_OUTSIDE_A_CLASS = {
    "{": r"\{",
    "}": r"\}",
    r"\S": r"[^\s\uFEFF]",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    r"\Z": r"\z",
    **{name: f"[{members}]" for name, members in _ASCII_SETS.items()},
}
# These mean the same in both, unless the pattern sets a flag.
_WITHOUT_FLAGS = {"$": r"\z", ".": r"[^\n\r\u2028\u2029]"}
_FLAGS = re.compile(r"\(\?[a-z]*[ms]")


def portable(pattern: str) -> str:
    """Return the pattern in a form that means the same to Rust and to Python's `regex`."""
    simple = _OUTSIDE_A_CLASS | ({} if _FLAGS.search(pattern) else _WITHOUT_FLAGS)

    def translated(piece: re.Match[str]) -> str:
        if piece["members"] is not None:
            return _class(piece["members"], is_negated=bool(piece["negated"]))
        return simple.get(piece[0]) or (_escape(piece[0]) if piece[0][0] == "\\" else piece[0])

    return _PIECE.sub(translated, pattern)


@functools.lru_cache(maxsize=256)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Return the pattern ready for use, or raise `regex.error`."""
    return regex.compile(portable(pattern))


def search(pattern: str, text: str) -> "regex.Match[str] | None":
    """As `re.search`."""
    return compiled(pattern).search(text)


def _class(members: str, *, is_negated: bool) -> str:
    if not members:  # [] matches nothing, and [^] anything.
        return f"[{'' if is_negated else '^'}{_EVERYTHING}]"
    ranges = []
    for first, last in _RANGE.findall(re.sub(r"^\]", r"\\]", members)):
        is_range = not (_IS_A_SET.match(first) or _IS_A_SET.match(last))
        ends = (_member(each) for each in (first, last) if each)
        ranges.append(("-" if is_range else r"\-").join(ends))
    return f"[{'^' * is_negated}{''.join(ranges)}]"


def _member(text: str) -> str:
    if text in ("[", "&", "~", "-", "^"):  # Rust makes operators of these.
        return f"\\{text}"
    if text == r"\b":
        return r"\x08"
    return _ASCII_SETS.get(text) or (_escape(text) if text[0] == "\\" else text)


def _escape(text: str) -> str:
    kind, rest = text[1:2], text[2:]
    if kind in ("u", "x") and rest:
        units = "".join(chr(min(int(each, 16), 0x10FFFF)) for each in _hex_numbers(rest))
        joined = units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return "".join(map(_literal, joined)) or text
    if kind == "c" and rest:
        return _literal(chr(ord(rest) % 32))
    if kind == "0":
        return _literal(chr(int(text[1:], 8)))
    if kind == "k" and rest:
        return f"(?P={rest[1:-1]})"
    # Any other character stands for itself. Rust would take \< for the start of a word.
    return text if rest or kind in "123456789fnrtvSpPAzU" else _literal(kind)


def _hex_numbers(text: str) -> list[str]:
    return re.findall("[0-9a-fA-F]+", text)


def _literal(character: str) -> str:
    return f"\\U{ord(character):08X}"
