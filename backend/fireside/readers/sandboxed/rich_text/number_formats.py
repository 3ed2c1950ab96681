"""Excel's number formats, of which a usual one tells a negative number only by its colour."""

import re

_COLOURED = re.compile(r"\[\w+\]((?:\[[^]<>=]*\]|_.|[^-(\u2212\u25b2[_])+)")


def with_minus(code: str) -> str:
    """Put a minus in place of such a colour. The length stays, since a binary file needs that."""
    positive, *others = code.split(";")
    is_conditional = re.search(r"\[[<>=]", positive)
    if is_conditional or not others or not (coloured := _COLOURED.fullmatch(others[0])):
        return code
    return ";".join([positive, f"-{coloured[1]}".ljust(len(others[0])), *others[1:]])
