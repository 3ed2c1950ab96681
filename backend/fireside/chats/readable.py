"""A chat's showing branch as Markdown, or as a page that loads nothing."""

import html
import itertools
import json
import re
from collections.abc import Callable
from string import Template

from fireside.chats.markdown_html import reply_renderer
from fireside.chats.markdown_inert import fenced, inert
from fireside.chats.records import ChatRecord, Node
from fireside.files.bundled import read_bundled
from fireside.formats.saved import format_of
from fireside.values.data_urls import data_url
from fireside.values.format import is_json
from fireside.values.messages import Message
from fireside.values.parts import Image
from fireside.values.sources import Sources
from fireside.values.tools import Status

Address = Callable[[Image], str]
"""Returns the URL at which a picture is."""
_RESULT_HEADINGS: dict[Status, str] = {
    "ok": "Result of {}",
    "error": "Error from {}",
    "declined": "Not run: {}",
    "unfinished": "No result from {}",
}


def as_markdown(record: ChatRecord, nodes: list[Node], address: Address = data_url) -> str:
    """Return the messages as one Markdown document."""
    parts, listed = [f"# {_literal(record.title)}"], _sources_after(nodes)
    if record.system.strip():
        parts += ["## System prompt", fenced(record.system)]
    for node in nodes:
        parts.append(f"## {_literal(_speaker(node))}")
        parts += [f"![{_literal(each.name)}]({address(each)})" for each in node.message.images]
        if node.role == "tool":
            parts.append(fenced(node.text))
            continue
        for each in node.message.documents:
            parts += [f"Attached: {_literal(each.name)}", fenced(each.text)]
        if node.reasoning.strip():
            lines = re.split(r"\r\n?|\n", node.reasoning.strip())
            parts.append(inert("\n".join(f"> {line}" for line in lines)))
        is_plain = node.role == "user" and re.search(r"[\\`*_<>\[\]#|&~$\n]|^\W", node.text)
        parts.append(fenced(node.text) if is_plain else inert(_source(node)))
        for heading, arguments in _calls(node.message):
            parts += [f"### {_literal(heading)}", fenced(arguments, "json")]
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
    """Return the messages as one page, with its styles, formulas and pictures in it."""
    markdown, listed = reply_renderer(), _sources_after(nodes)
    parts = [_folded("System prompt", record.system)]
    for number, node in enumerate(nodes):
        parts += [_folded(each.name, each.text) for each in node.message.documents]
        figures = _figures(node.message)
        if node.role == "user":
            parts.append(figures)
            if node.text or not figures:
                parts.append(f'<div class="user" dir="auto">{html.escape(node.text)}</div>')
        elif node.role == "tool":
            text = node.text if node.text.strip() else "(no text)" if figures else "(empty)"
            parts += [_folded(_speaker(node), text), figures]
        else:
            name = f'<p class="name">{html.escape(_speaker(node))}</p>'
            body = markdown.render(_source(node), {"message": number})
            reply = f'<div class="reply" dir="auto">{body}</div>'
            parts += [name, _folded("Reasoning", node.reasoning), figures, reply]
            parts += [_folded(*call, is_open=True) for call in _calls(node.message)]
        if sources := listed.get(node.id):
            parts.append(f'<p class="name">{html.escape(sources.summary)}.</p>')
            numbered = enumerate(sources.passages, 1)
            parts += [_folded(f"[{at}] {each.place}", each.text) for at, each in numbered]
    page = read_bundled("export.html")
    return Template(page).substitute(
        title=html.escape(record.title), body="\n".join(filter(None, parts))
    )


def _figures(message: Message) -> str:
    figures = "".join(
        f'<figure><img alt="{html.escape(each.name)}" src="{data_url(each)}">'
        f'<figcaption dir="auto">{html.escape(each.name)}</figcaption></figure>'
        for each in message.images
    )
    return figures and f'<div class="pictures from-{message.role}">{figures}</div>'


def _calls(message: Message) -> list[tuple[str, str]]:
    """Return a heading and the arguments for each call."""
    whole = [
        (
            f"Call to {it.name} on {it.server}" if it.server else f"Call to {it.name}",
            json.dumps(it.arguments, indent=2, ensure_ascii=False),
        )
        for it in message.tool_calls
    ]
    cut = [
        (f"Call to {it.name or 'a tool'}, not run. {it.problem}", it.arguments or "…")
        for it in message.cut_calls
    ]
    return whole + cut


def _sources_after(nodes: list[Node]) -> dict[int, Sources]:
    """Return a message's sources by the id of its answer or, if it has none, by its own."""
    listed = {}
    for at, node in enumerate(nodes):
        if sources := node.message.sources:
            turn = itertools.takewhile(lambda it: it.role != "user", nodes[at + 1 :])
            replies = [it for it in turn if it.role == "assistant"] or [node]
            answer = next((it for it in replies if not it.message.tool_calls), replies[-1])
            listed[answer.id] = sources
    return listed


def _speaker(node: Node) -> str:
    if result := node.message.result:
        return _RESULT_HEADINGS[result.status].format(result.name)
    return "You" if node.role == "user" else str(node.setup.get("model", "Reply"))


def _folded(summary: str, text: str, *, is_open: bool = False) -> str:
    if not text.strip():
        return ""
    summary, text, state = html.escape(summary), html.escape(text), " open" if is_open else ""
    return f"<details{state}><summary>{summary}</summary><pre>{text}</pre></details>"
