"""The two colour schemes."""

from dataclasses import dataclass

from PySide6.QtGui import QGuiApplication


@dataclass(frozen=True)
class Colors:
    """The named colours of one scheme."""

    page: str
    panel: str
    card: str
    line: str
    text: str
    quiet: str
    accent: str
    on_accent: str
    bubble: str
    good: str
    bad: str
    bad_card: str
    keyword: str
    name: str


LIGHT = Colors(
    page="#FBF9F6",
    panel="#F3EFE9",
    card="#FFFFFF",
    line="#E4DDD3",
    text="#26211C",
    quiet="#6F655B",
    accent="#B8480F",
    on_accent="#FFFFFF",
    bubble="#F0E9DF",
    good="#3B7D33",
    bad="#B3261E",
    bad_card="#FCEFEC",
    keyword="#A3306B",
    name="#2559A7",
)
DARK = Colors(
    page="#1C1A18",
    panel="#161412",
    card="#262320",
    line="#38332E",
    text="#EDE7DF",
    quiet="#A3988B",
    accent="#F08A4B",
    on_accent="#1C1A18",
    bubble="#2F2A25",
    good="#9BCF85",
    bad="#F2978C",
    bad_card="#33211E",
    keyword="#F08FBE",
    name="#8DB8F2",
)


def colors() -> Colors:
    """Return the scheme in force."""
    return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT
