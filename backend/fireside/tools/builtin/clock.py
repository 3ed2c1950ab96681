"""The date and time, here or in a zone that a model names as best it can."""

import datetime
import difflib
import functools
import re
import unicodedata
import zoneinfo

from fireside.values.errors import InputError

_LOCAL = ("", "local", "local_time", "here", "now", "current", "default", "none", "null")
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(1[0-4]|0?\d)(?::?([0-5]\d))?")
# People who write these mean the region's time, in summer too. IST and BST name several regions.
_OTHER_NAMES = {
    "America/New_York": "et est edt eastern washington_dc boston miami",
    "America/Chicago": "ct cst cdt central",
    "America/Denver": "mt mst mdt mountain",
    "America/Los_Angeles": "pt pst pdt pacific san_francisco seattle",
    "Europe/Paris": "cet cest central_european",
    "Asia/Kolkata": "india delhi new_delhi mumbai bangalore bengaluru",
    "Asia/Shanghai": "china beijing",
    "Asia/Tokyo": "jst",
    "Australia/Sydney": "aest aedt australia/eastern",
    "Australia/Adelaide": "acst acdt australia/central",
    "UTC": "z",
}


def current_time(zone: str, now: datetime.datetime | None = None) -> str:
    """Return the weekday, date, time and zone, or raise `InputError` for an unknown zone."""
    there = (now or datetime.datetime.now(datetime.UTC)).astimezone(found := _zone(zone))
    offset = f"UTC{there.isoformat(timespec='seconds')[19:]}"
    name = found.key if isinstance(found, zoneinfo.ZoneInfo) else "" if found else "local time"
    # Not %A, which follows the locale that Qt sets.
    day = ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")[there.weekday()]
    return f"{day}day, {there:%Y-%m-%d %H:%M:%S} ({', '.join(filter(None, (name, offset)))})"


def _zone(given: str) -> datetime.tzinfo | None:
    """`None` is the computer's own."""
    plain = unicodedata.normalize("NFKD", given[:100].replace("\u2212", "-"))
    name = "_".join("".join(it for it in plain if not unicodedata.combining(it)).lower().split())
    if name in _LOCAL:
        return None
    if offset := _OFFSET.fullmatch(name.replace("_", "")):
        shift = datetime.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return datetime.timezone(-shift if offset[1] == "-" else shift)
    # A model may put a city on the wrong continent, or write "Eastern Standard Time".
    place = re.sub(r"(_standard|_daylight)?_time$", "", name.rpartition("/")[2].partition(",")[0])
    if key := _keys().get(name) or _keys().get(place):
        return zoneinfo.ZoneInfo(key)
    # Only a slip is worth a hint. A model would take up Istanbul for IST, or Poland for Portland.
    names = [each for each in _keys() if abs(len(each) - len(place)) <= 1]
    like = next(iter(difflib.get_close_matches(place, names, 1, 0.8)), None)
    hint = f"Did you mean {_keys()[like]}?" if like else "Name one such as Europe/Paris or UTC+2."
    raise InputError(f"There is no time zone {given[:100]!r}. {hint}")


@functools.cache
def _keys() -> dict[str, str]:
    """The zones by their names and cities in lower case."""
    zones = sorted(zoneinfo.available_timezones())
    return (
        {each.rpartition("/")[2].lower(): each for each in zones}
        | {each.lower(): each for each in zones}
        | {name: zone for zone, names in _OTHER_NAMES.items() for name in names.split()}
    )
