"""The passages that a reply was given, as display parts under it."""

from fireside.values.sources import Passage, Sources
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.text.parts import Part, Span, styled

_MOST_LISTED, _LONGEST_SUMMARY = 8, 200
_LONGEST_FILE, _LONGEST_HEADING, _LONGEST_PREVIEW = 32, 28, 320
_GAP = styled("\u2003")


def source_parts(sources: Sources, *, can_read_all: bool) -> list[Part]:
    """Return a line that says what the model saw, and a link to each passage."""
    summary = [styled(shortened(sources.summary, _LONGEST_SUMMARY), icon="search")]
    if can_read_all:
        summary += [_GAP, styled(_unbroken("Read all of it"), "accent", link="read-all")]
    links: list[Span] = []
    is_one_file = len(sources.searched) == 1 and bool(sources.attachments)
    for index, passage in enumerate(sources.passages[:_MOST_LISTED]):
        link = f"source.{index}"
        number = styled(_unbroken(f"[{index + 1}] "), "accent", link=link)
        place = _short_place(passage, is_file_named=is_one_file)
        links += [number, styled(_unbroken(place), link=link), _GAP]
    if others := len(sources.passages[_MOST_LISTED:]):
        links.append(styled(_unbroken(f"{others:,} more"), "accent", link=f"source.{_MOST_LISTED}"))
    return [Part("sources", tuple(spans)) for spans in (summary, links) if spans]


def preview(passage: Passage) -> str:
    """Return a passage's place and how it begins, for a tooltip."""
    return f"{shortened(passage.place, 120)}\n{_start_of(passage.text, _LONGEST_PREVIEW)}"


def _start_of(text: str, length: int) -> str:
    text = one_line(text)
    return f"{text[:length].rstrip()}…" if len(text) > length else text


def _short_place(passage: Passage, *, is_file_named: bool) -> str:
    """Where the line above names the only file, there is room for the heading in its place."""
    file = shortened(passage.file.rpartition("/")[2], _LONGEST_FILE)
    page = f"p. {passage.page}" if passage.page else ""
    heading = shortened(_start_of(passage.heading, _LONGEST_HEADING))
    named = (page, heading) if is_file_named else (file, page or heading)
    return ", ".join(filter(None, named)) or file


def _unbroken(text: str) -> str:
    """Keep a link on one line: no-break spaces, and a joiner after each hyphen or ellipsis."""
    return text.replace(" ", "\u00a0").replace("-", "-\u2060").replace("…", "…\u2060")
