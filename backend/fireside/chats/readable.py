"""A chat's showing branch as Markdown, or as a page that loads nothing."""

import html
import itertools
import re
from string import Template

from fireside.chats.markdown_html import reply_renderer
from fireside.chats.markdown_inert import fenced, inert
from fireside.chats.records import ChatRecord, Node
from fireside.files.bundled import read_bundled
from fireside.formats.saved import format_of
from fireside.values.format import is_json
from fireside.values.sources import Sources


def as_markdown(record: ChatRecord, nodes: list[Node]) -> str:
    """Return the messages as one Markdown document."""
    parts, listed = [f"# {_literal(record.title)}"], _sources_after(nodes)
    if record.system.strip():
        parts += ["## System prompt", fenced(record.system)]
    for node in nodes:
        parts.append(f"## {_literal(_speaker(node))}")
        for each in node.message.documents:
            parts += [f"Attached: {_literal(each.name)}", fenced(each.text)]
        if node.reasoning.strip():
            lines = re.split(r"\r\n?|\n", node.reasoning.strip())
            parts.append(inert("\n".join(f"> {line}" for line in lines)))
        is_plain = node.role == "user" and re.search(r"[\\`*_<>\[\]#|&~$\n]|^\W", node.text)
        parts.append(fenced(node.text) if is_plain else inert(_source(node)))
        if sources := listed.get(node.id):
            parts.append(f"{_literal(sources.summary)}.")
            for number, found in enumerate(sources.passages, 1):
                parts += [_literal(f"[{number}] {found.place}"), fenced(found.text)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_<>\[\]#|&~$]", r"\\\g<0>", re.sub(r"[\r\n]+", " ", text))


def _source(node: Node) -> str:
    """Return a message as Markdown, which a reply in a format is not."""
    named = format_of(node.setup)
    if named is None or named.triggers:
        return node.text
    return fenced(node.text, "json" if is_json(named.format.kind) else "")


def as_html(record: ChatRecord, nodes: list[Node]) -> str:
    """Return the messages as one page, with its styles and formulas in it."""
    markdown, listed = reply_renderer(), _sources_after(nodes)
    parts = [_folded("System prompt", record.system)]
    for number, node in enumerate(nodes):
        parts += [_folded(each.name, each.text) for each in node.message.documents]
        if node.role == "user":
            parts.append(f'<div class="user" dir="auto">{html.escape(node.text)}</div>')
        else:
            name = f'<p class="name">{html.escape(_speaker(node))}</p>'
            body = markdown.render(_source(node), {"message": number})
            reply = f'<div class="reply" dir="auto">{body}</div>'
            parts += [name, _folded("Reasoning", node.reasoning), reply]
        if sources := listed.get(node.id):
            parts.append(f'<p class="name">{html.escape(sources.summary)}.</p>')
            numbered = enumerate(sources.passages, 1)
            parts += [_folded(f"[{at}] {each.place}", each.text) for at, each in numbered]
    page = read_bundled("export.html")
    return Template(page).substitute(
        title=html.escape(record.title), body="\n".join(filter(None, parts))
    )


def _sources_after(nodes: list[Node]) -> dict[int, Sources]:
    """Return a message's sources by the id of its reply or, if it has none, by its own."""
    return {
        (after if after and after.role == "assistant" else node).id: sources
        for node, after in itertools.zip_longest(nodes, nodes[1:])
        if (sources := node.message.sources)
    }


def _speaker(node: Node) -> str:
    return "You" if node.role == "user" else str(node.setup.get("model", "Reply"))


def _folded(summary: str, text: str) -> str:
    if not text.strip():
        return ""
    summary, text = html.escape(summary), html.escape(text)
    return f"<details><summary>{summary}</summary><pre>{text}</pre></details>"
