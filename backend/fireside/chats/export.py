"""A chat as Markdown, as a page that loads nothing, or as JSON with every branch."""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from string import Template
from typing import Any

from markdown_it.token import Token

from fireside.chats.codec import outcome_fields
from fireside.chats.formulas import draw_formula
from fireside.chats.links import is_web_address
from fireside.chats.markdown import parser
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node
from fireside.files.bundled import read_bundled
from fireside.formats.saved import format_of
from fireside.values.errors import InputError, StorageError
from fireside.values.format import is_json
from fireside.values.messages import Message
from fireside.values.text import well_formed

JSON_VERSION = 1


def export(reader: ChatReader, chat: str, kind: str) -> str:
    """Return one chat as "markdown", "html" or "json"."""
    record = reader.chat(chat)
    if record is None:
        raise InputError("This chat holds nothing to export.")
    if kind == "json":
        return "".join(_as_json([_fields_of(record, reader.tree(chat))]))
    write = _as_html if kind == "html" else _as_markdown
    return well_formed(write(record, reader.path(chat, record.head)))


def export_all(reader: ChatReader, warn: Callable[[str], object]) -> Iterator[str]:
    """Yield the JSON of all chats, one at a time. `warn` is told of each damaged one."""

    def chats() -> Iterator[dict[str, Any]]:
        for listed in sorted(reader.listing(), key=lambda each: (-each.updated, each.id)):
            try:
                if record := reader.chat(listed.id):
                    yield _fields_of(record, reader.tree(listed.id))
            except StorageError as error:
                warn(f"{error} It is not in the export.")

    return _as_json(chats())


def _as_json(chats: Iterable[dict[str, Any]]) -> Iterator[str]:
    yield f'{{"format": "fireside", "version": {JSON_VERSION}, "chats": ['
    for number, chat in enumerate(chats):
        # A setup is stored as escaped JSON, so an imported one can hold a lone surrogate.
        text = well_formed(json.dumps(chat, indent=2, ensure_ascii=False))
        yield f"{',' if number else ''}\n{text}"
    yield "\n]}\n"


def _fields_of(record: ChatRecord, nodes: list[Node]) -> dict[str, Any]:
    """The keys are named one by one, since they are a published format."""
    return {
        "id": record.id,
        "title": record.title,
        "created": record.created,
        "updated": record.updated,
        "pinned": record.pinned,
        "head": _id(record.head),
        "system": record.system,
        "draft": {"text": record.draft.content, "attachments": _attachments(record.draft)},
        "messages": list(map(_message_fields, nodes)),
    }


def _message_fields(node: Node) -> dict[str, Any]:
    return {
        "role": node.role,
        "id": _id(node.id),
        "parent": _id(node.parent),
        "text": node.text,
        "reasoning": node.reasoning,
        "attachments": _attachments(node.message),
        "created": node.created,
        "pinned": node.pinned,
        "setup": node.setup,
        "outcome": outcome_fields(node.outcome) if node.outcome else None,
        "reasoning_seconds": node.reasoning_seconds,
    }


def _attachments(message: Message) -> list[dict[str, str]]:
    return [{"name": it.name, "text": it.text, "note": it.note} for it in message.documents]


def _id(number: int | None) -> str | None:
    """Ids are too large for the readers that hold numbers as doubles."""
    return None if number is None else str(number)


def _as_markdown(record: ChatRecord, nodes: list[Node]) -> str:
    parts = [f"# {_literal(record.title)}"]
    if record.system.strip():
        parts += ["## System prompt", _fenced(record.system)]
    for node in nodes:
        parts.append(f"## {_literal(_speaker(node))}")
        for each in node.message.documents:
            parts += [f"Attached: {_literal(each.name)}", _fenced(each.text)]
        if node.reasoning.strip():
            parts.append("\n".join(f"> {line}" for line in node.reasoning.strip().split("\n")))
        is_plain = node.role == "user" and re.search(r"[\\`*_<>\[\]#|&~$\n]|^\W", node.text)
        parts.append(_fenced(node.text) if is_plain else _closed(_source(node).strip()))
    return "\n\n".join(filter(None, parts)) + "\n"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_<>\[\]#|&~$]", r"\\\g<0>", text)


def _source(node: Node) -> str:
    """Return a message as Markdown, which a reply in a format is not."""
    named = format_of(node.setup)
    if named is None or named.triggers:
        return node.text
    return _fenced(node.text, "json" if is_json(named.format.kind) else "")


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def _closed(reply: str) -> str:
    """Close a code block that a stopped reply left open, or it would swallow the rest."""
    last = parser().parse(f"{reply}\n\nend")[-1]
    return f"{reply}\n{last.markup}" if last.type == "fence" else reply


def _as_html(record: ChatRecord, nodes: list[Node]) -> str:
    markdown = parser()
    markdown.validateLink = is_web_address  # type: ignore[method-assign, assignment]
    markdown.options["highlight"] = _highlighted
    for kind, rule in (("image", _image_as_link), ("math", _formula), ("math_block", _formula)):
        markdown.add_render_rule(kind, rule)
    parts = [_folded("System prompt", record.system)]
    for node in nodes:
        parts += [_folded(each.name, each.text) for each in node.message.documents]
        if node.role == "user":
            parts.append(f'<div class="user" dir="auto">{html.escape(node.text)}</div>')
        else:
            name = f'<p class="name">{html.escape(_speaker(node))}</p>'
            reply = f'<div class="reply" dir="auto">{markdown.render(_source(node))}</div>'
            parts += [name, _folded("Reasoning", node.reasoning), reply]
    page = read_bundled("export.html")
    return Template(page).substitute(
        title=html.escape(record.title), body="\n".join(filter(None, parts))
    )


def _speaker(node: Node) -> str:
    return "You" if node.role == "user" else str(node.setup.get("model", "Reply"))


def _folded(summary: str, text: str) -> str:
    if not text.strip():
        return ""
    summary, text = html.escape(summary), html.escape(text)
    return f"<details><summary>{summary}</summary><pre>{text}</pre></details>"


def _highlighted(code: str, language: str, _attributes: str) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    except ClassNotFound:
        return ""


def _image_as_link(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    address = html.escape(str(tokens[index].attrs["src"]))
    return f'<a href="{address}">{html.escape(tokens[index].content) or address}</a>'


def _formula(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    token = tokens[index]
    formula = draw_formula(token.content, 17, "#26211C", is_display=token.block)
    if formula is None:
        return f"<code>{html.escape(token.markup)}</code>"
    image = (
        f'<img alt="{html.escape(token.markup)}" style="vertical-align: {-formula.descent:.1f}px" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(formula.svg.encode()).decode()}">'
    )
    return f'<p class="formula">{image}</p>' if token.block else image
