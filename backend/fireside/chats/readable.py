"""A chat's showing branch as Markdown, or as a page that loads nothing."""

import base64
import html
import re
from collections.abc import Sequence
from string import Template

from markdown_it.token import Token

from fireside.chats.formulas import draw_formula
from fireside.chats.links import is_web_address
from fireside.chats.markdown import parser
from fireside.chats.records import ChatRecord, Node
from fireside.files.bundled import read_bundled
from fireside.formats.saved import format_of
from fireside.values.format import is_json


def as_markdown(record: ChatRecord, nodes: list[Node]) -> str:
    """Return the messages as one Markdown document."""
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


def as_html(record: ChatRecord, nodes: list[Node]) -> str:
    """Return the messages as one page, with its styles and formulas in it."""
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
