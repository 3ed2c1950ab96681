"""What ChatGPT's own page makes of a reply's markers, and of its calls to the canvas."""

import re
from contextlib import suppress

import regex
from msgspec import Struct, field

from fireside.chats.importing.artifacts import Artifact, Artifacts
from fireside.chats.importing.lenient import lenient, parsed
from fireside.chats.importing.markup import link
from fireside.chats.importing.message import FILE, ImportedMessage
from fireside.values.messages import MAX_MESSAGE_BYTES

# U+E200 and U+E201 enclose a marker, and U+E202 parts its fields. Older citations use brackets.
_MARKER = re.compile("( ?)(\ue200[^\ue200\ue201]*\ue201|【\\d+(?::\\d+)?†[^【】]*】)")
_CITED_SPAN = re.compile("[\ue203\ue204]")
_RELEASED_CITATION = re.compile(" ?\ue200(?:file)?cite\ue202[^\ue201]*\ue201")
_GROUP = re.compile(r"\\([1-9])|\\g<(\d)>")
_PATTERN_SECONDS = 1


class Page(Struct):
    title: str = ""
    name: str = ""
    url: str = ""


class Reference(Page):
    """What a marker stands for. `alt` is ChatGPT's own Markdown for it."""

    matched_text: str = ""
    alt: str | None = None
    items: list[Page] = []


class Citation(Struct):
    metadata: Page = field(default_factory=Page)


class _Update(Struct):
    pattern: str = ""
    replacement: str = ""
    multiple: bool = False


class _CanvasCall(Struct):
    name: str = ""
    type: str = "document"
    content: str = ""
    updates: list[_Update] = []


def as_released(text: str) -> str:
    """Return a text as the first release read it."""
    return _RELEASED_CITATION.sub("", text)


def without_markers(text: str, references: list[Reference], message: ImportedMessage) -> str:
    """Replace each marker by its words or links. One that has neither is counted in `message`."""
    known = {each.matched_text: each for each in references}

    def replacement(found: re.Match[str]) -> str:
        kind, *fields = found[2][1:-1].split("\ue202")
        reference = known.get(found[2], Reference())
        pages = (it for it in (reference, *reference.items) if it.url or it.name)
        links = ", ".join(link(it.title or it.name, it.url) for it in pages)
        shown = reference.alt or _words_in(kind, fields) or (links and f"({links})")
        if not shown and not kind.endswith("cite") and fields:
            message.left_out[FILE if "image" in kind else "widget"] += 1
        return found[1] + shown if shown else ""

    return _CITED_SPAN.sub("", _MARKER.sub(replacement, text))


def _words_in(kind: str, fields: list[str]) -> str:
    match kind, fields:
        case "url" | "video", [title, *address]:
            return link(title, "".join(address))
        case _, [entity, *_] if kind.endswith("entity"):
            match parsed(entity):
                case [_, str(name), *_] | {"name": str(name)}:
                    return name
    return ""


def canvas_after(arguments: str, before: Artifacts, document: str) -> Artifacts | None:
    """Return the documents after a call to the canvas, or `None` if it cannot be replayed."""
    call = lenient(parsed(arguments), _CanvasCall)
    if call.content:
        language = call.type.partition("/")[2] or "markdown"
        return before | {document: Artifact(call.name, call.content, language)}
    if not (before and call.updates):
        return None
    document = document if document in before else next(reversed(before))
    text: str | None = before[document].text
    for update in call.updates:
        if text is None or (text := _updated(text, update)) is None:
            return None
    others = {name: each for name, each in before.items() if name != document}
    return others | {document: before[document]._replace(text=text or "")}


def _updated(text: str, update: _Update) -> str | None:
    def expanded(found: regex.Match[str]) -> str:
        # Code is full of backslashes, so only those that name a group are special.
        return _GROUP.sub(lambda it: found[int(it[1] or it[2])] or "", update.replacement)

    if update.pattern == ".*":
        return update.replacement
    # The limits on repeats, time and size keep a pattern from a file from hanging the import.
    with suppress(regex.error, TimeoutError, IndexError):
        if not re.search(r"\{\d*,?\d{3}", update.pattern):
            pattern = regex.compile(update.pattern, regex.DOTALL)
            found = len(pattern.findall(text, timeout=_PATTERN_SECONDS))
            times = found if update.multiple else min(found, 1)
            if times and len(text) + times * len(update.replacement) < MAX_MESSAGE_BYTES:
                return pattern.sub(expanded, text, times, timeout=_PATTERN_SECONDS)
    return None
