"""What a schema asks of a string, for syntaxes that write it without JSON's quotes and escapes."""

import math
import re
from collections.abc import Mapping
from typing import Any

_DAY = (
    r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
)
_FOURTH = "0[48]|[2468][048]|[13579][26]"
_DATE = rf"(?:[0-9]{{4}}-(?:{_DAY})|(?:[0-9]{{2}}(?:{_FOURTH})|(?:{_FOURTH})00)-02-29)"
_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_CLOCK}:[0-5][0-9](?:\.[0-9]+)?(?:Z|[+-]{_CLOCK})"
_HOURS = "T(?:[0-9]+H(?:[0-9]+M(?:[0-9]+S)?)?|[0-9]+M(?:[0-9]+S)?|[0-9]+S)"
_DAYS = "(?:[0-9]+Y(?:[0-9]+M(?:[0-9]+D)?)?|[0-9]+M(?:[0-9]+D)?|[0-9]+D)"
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_HOST = r"[A-Za-z0-9]+(?:[.-][A-Za-z0-9]+)*"
_FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "duration": f"P(?:{_DAYS}(?:{_HOURS})?|{_HOURS}|[0-9]+W)",
    "email": rf"[A-Za-z0-9_%+-]+(?:\.[A-Za-z0-9_%+-]+)*@{_HOST}",
    "hostname": _HOST,
    "ipv4": rf"{_BYTE}(?:\.{_BYTE}){{3}}",
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:(?:[A-Za-z0-9._~!$&'()*+,;=:@/?#-]|%[0-9A-Fa-f]{2})*",
    "uuid": "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}",
}
_LONGEST_COUNTED = 4096
"""Counting takes llguidance some states for each character, and it has only 250,000."""
_ANCHORED = re.compile(r"(\^?)(.*?)((?<!\\)(?:\$|\\z))?", re.DOTALL)
_ESCAPE_OR_CLASS = re.compile(r"\\[^bBAz]|\[(?:\\.|[^\]\\])*\]", re.DOTALL)
_GROUP = re.compile(r"\([^()]*\)")


def raw_string_regexes(schema: Mapping[str, Any]) -> list[str]:
    """Return Lark's regular expressions that a string must all match, from its start to its end."""
    expressions = [_FORMATS.get(str(schema.get("format"))), _whole(schema.get("pattern"))]
    fewest, most = schema.get("minLength", 0), schema.get("maxLength", math.inf)
    if most <= _LONGEST_COUNTED:
        expressions.append(f"(?s:.{{{fewest},{most}}})")
    elif fewest:
        expressions.append(f"(?s:.{{{fewest},}})")
    return [f"/{_escaped(each)}/" for each in expressions if each]


def _whole(pattern: str | None) -> str:
    """A schema's pattern may match anywhere, and Lark's has no anchors.

    A pattern with anchors in its middle is left to the check of the finished call.
    """
    if not pattern or not (found := _ANCHORED.fullmatch(pattern)):
        return ""
    start, middle, end = found.groups()
    outline = _ESCAPE_OR_CLASS.sub("x", middle)
    if re.search(r"[$^]|\\[bBAz]", outline):
        return ""
    while _GROUP.search(outline):
        outline = _GROUP.sub("x", outline)
    if "|" in outline and (start or end):
        return ""
    return f"{'' if start else '(?s:.*)'}(?:{middle}){'' if end else '(?s:.*)'}"


def _escaped(expression: str) -> str:
    signs = {"/": r"\/", "\n": r"\n"}
    return re.sub(r"\\.|[/\n]", lambda found: signs.get(found[0], found[0]), expression)
