"""The values of a schema's `format` that a finished reply is checked for."""

import calendar
import ipaddress
import re
from collections.abc import Callable

import regex
from jsonschema import FormatChecker

from fireside.formats.sandboxed import ecma_pattern

# RFC 3339.
_DATE = r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)"
_CLOCK = r"([01]\d|2[0-3]):([0-5]\d)"
_TIME = rf"{_CLOCK}:([0-5]\d|60)(?:\.\d+)?(?:[Zz]|([+-]){_CLOCK})"
_HOURS = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)"
_DAYS = r"(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)"
_DURATION = rf"P(?:{_DAYS}(?:{_HOURS})?|{_HOURS}|\d+W)"
# RFC 1123 and RFC 5321.
_LABEL = r"(?!-)[A-Za-z\d-]{1,63}(?<!-)"
_HOSTNAME = rf"(?!.{{254}}){_LABEL}(?:\.{_LABEL})*"
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_EMAIL = (
    rf'(?:{_ATOM}(?:\.{_ATOM})*|"(?:[ !#-\[\]-~]|\\[ -~])*")'
    rf"@(?:{_HOSTNAME}|\[IPv6:(.+)\]|\[(.+)\])"
)
# RFC 3986.
_PLAIN = r"[\w.~!$&'()*+,;=-]|%[\dA-Fa-f]{2}"
_HOST = rf"\[[vV][\dA-Fa-f]+\.(?:{_PLAIN}|:)+\]|\[([^\]]+)\]|(?:{_PLAIN})*"
_URI = (
    rf"[A-Za-z][A-Za-z\d+.-]*:(?://(?:(?:{_PLAIN}|:)*@)?(?:{_HOST})(?::\d*)?(?![^/?#])|(?!//))"
    rf"(?:{_PLAIN}|[:@/?])*(?:#(?:{_PLAIN}|[:@/?])*)?"
)
_UUID = r"[\dA-Fa-f]{8}(?:-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}"


def format_checker() -> FormatChecker:
    """Return a checker of all that the mask enforces, and of `regex`.

    jsonschema's own passes most of them unless optional packages are installed.
    """
    tests: dict[str, Callable[[str], object]] = {
        "date": _is_date,
        "time": _is_time,
        "date-time": lambda it: _is_date(it[:10]) and it[10:11] in "Tt" and _is_time(it[11:]),
        "duration": lambda it: _match(_DURATION, it),
        "email": _is_email,
        "hostname": lambda it: _match(_HOSTNAME, it),
        "ipv4": ipaddress.IPv4Address,
        "ipv6": _is_ipv6,
        "uri": _is_uri,
        "uuid": lambda it: _match(_UUID, it),
        "regex": ecma_pattern.compiled,
    }
    checker = FormatChecker(formats=())
    for name, test in tests.items():
        checker.checks(name, (ValueError, regex.error))(_for_strings(test))
    return checker


def _for_strings(test: Callable[[str], object]) -> Callable[[object], bool]:
    return lambda value: not isinstance(value, str) or bool(test(value))


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.ASCII)


def _is_date(text: str) -> bool:
    date = _match(_DATE, text)
    return (
        date is not None and 0 < int(date[3]) <= calendar.monthrange(int(date[1]), int(date[2]))[1]
    )


def _is_time(text: str) -> bool:
    time = _match(_TIME, text)
    if time is None or time[3] != "60":
        return time is not None
    hour, minute, _, sign, zone_hours, zone_minutes = time.groups("0")
    offset = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    # A leap second ends a day in UTC.
    return (int(hour) * 60 + int(minute) - offset + 1) % (24 * 60) == 0


def _is_ipv6(text: str) -> bool:
    return ipaddress.IPv6Address(text).scope_id is None


def _is_email(text: str) -> bool:
    email = _match(_EMAIL, text)
    if email is None:
        return False
    return _is_ipv6(email[1]) if email[1] else bool(not email[2] or ipaddress.IPv4Address(email[2]))


def _is_uri(text: str) -> bool:
    uri = _match(_URI, text)
    return uri is not None and (uri[1] is None or _is_ipv6(uri[1]))
