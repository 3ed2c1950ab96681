"""The passages that a reply was given, as display parts under it."""

from fireside.values.sources import Passage, Sources
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.text.parts import Part, Span, styled

_MOST_LISTED, _LONGEST_SUMMARY = 8, 200
_LONGEST_FILE, _LONGEST_HEADING, _LONGEST_PREVIEW = 32, 24, 320
_GAP = styled("\u2003")


def source_parts(sources: Sources, *, can_read_all: bool) -> list[Part]:
    """Return a line that says what the model saw, and a link to each passage."""
    summary = [styled(shortened(sources.summary, _LONGEST_SUMMARY), icon="search")]
    if can_read_all:
        summary += [styled(" · "), styled(_unbroken("Read all of it"), "accent", link="read-all")]
    links: list[Span] = []
    for index, passage in enumerate(sources.passages[:_MOST_LISTED]):
        link = f"source.{index}"
        number = styled(_unbroken(f"[{index + 1}] "), "accent", link=link)
        links += [number, styled(_unbroken(_short_place(passage)), link=link), _GAP]
    if others := len(sources.passages[_MOST_LISTED:]):
        links.append(styled(_unbroken(f"{others:,} more"), "accent", link=f"source.{_MOST_LISTED}"))
    return [Part("sources", tuple(spans)) for spans in (summary, links) if spans]


def preview(passage: Passage) -> str:
    """Return a passage's place and how it begins, for a tooltip."""
    text = one_line(passage.text)
    ending = "…" if len(text) > _LONGEST_PREVIEW else ""
    return f"{shortened(passage.place, 120)}\n{text[:_LONGEST_PREVIEW]}{ending}"


def _short_place(passage: Passage) -> str:
    within = f"p. {passage.page}" if passage.page else shortened(passage.heading, _LONGEST_HEADING)
    file = shortened(passage.file.rpartition("/")[2], _LONGEST_FILE)
    return ", ".join(filter(None, (file, within)))


def _unbroken(text: str) -> str:
    """Keep a link on one line: no-break spaces, and a word joiner after each hyphen."""
    return text.replace(" ", "\u00a0").replace("-", "-\u2060")
