"""How every reader writes raised text, lowered text and comments.

The marks are noncharacters, which Unicode keeps for such use. They pass through anydoc as text.
"""

import re

SUPERSCRIPT, SUBSCRIPT, END, PAGE = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"

_SCRIPT = re.compile(f"([{SUPERSCRIPT}{SUBSCRIPT}])([^{END}]*){END}((?:\\1[^{END}]*{END})*)")
_FRACTION = re.compile(rf" ?{SUPERSCRIPT}(\d+){END}[/\u2044]{SUBSCRIPT}(\d+){END}")
_UNMARKED = str.maketrans("", "", SUPERSCRIPT + SUBSCRIPT + END)
_SIMPLE = re.compile(r"[-+\u2212]?\d+|[^\W\d]|[-+\u2212]")
_PLAIN_WHEN_RAISED = re.compile(r"st|nd|rd|th|[®™©°*†‡]+|\[.*\]")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def marked(text: str, mark: str) -> str:
    """`mark` is `SUPERSCRIPT`, `SUBSCRIPT` or empty."""
    return f"{mark}{text}{END}" if mark and text else text


def comment(author: str | None, text: str, place: str = "") -> str:
    by, on = f" by {author}" if author else "", f" on {place}" if place else ""
    return f" [Comment{by}{on}: {' '.join(text.split())}]"


def with_scripts(text: str) -> str:
    """Write marked text as 10^6, x_(i+1) or H₂O, which a search for H2O finds."""
    if END not in text:
        return text
    return _SCRIPT.sub(_script, _FRACTION.sub(r" \1/\2", text)).translate(_UNMARKED)


def _script(match: re.Match[str]) -> str:
    whole = match[0].translate(_UNMARKED)
    text, is_raised = whole.strip(), match[1] == SUPERSCRIPT
    is_whole_line = " " in text and match[0] == match.string.strip()  # It is only placed higher.
    if not text or is_whole_line or (is_raised and _PLAIN_WHEN_RAISED.fullmatch(text)):
        return whole
    if not is_raised and text.isascii() and text.isdigit():
        return whole.translate(_LOWERED)
    following = whole[len(whole.rstrip()) :] + match.string[match.end() : match.end() + 2]
    is_clear = _SIMPLE.fullmatch(text) and not re.match(r"\w|[.,]\d", following)
    return whole.replace(text, ("^" if is_raised else "_") + (text if is_clear else f"({text})"))
