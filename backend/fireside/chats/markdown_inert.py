"""Markdown that runs nothing and loads nothing, even in a viewer that allows HTML.

Viewers disagree about where code ends: not all know tables, formulas or footnotes. So the escaped
text is read back in several dialects, and goes in a code block if any finds something live in it.
"""

import functools
import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from fireside.chats.markdown import parser, with_bars_escaped

_WEB = r"(?i:https?://)"
_RISK = re.compile(
    rf"\\[\\<!\]]|<{_WEB}[^\s<>]*>"  # These are harmless, and passed over.
    r"|(?P<risk><(?=[A-Za-z/!?]|[^\s<>@]{1,64}@)|!(?=\[)"  # A tag, an autolink or an image.
    rf"|\](?=\((?!{_WEB}|#)|:[\s>]{{0,80}}+(?!{_WEB})\S{{0,80}}[:&]\S))"  # Another kind of link.
)
_LIVE_IN_A_FORMULA = re.compile(r"<[A-Za-z/!?][^<>]*>|^<|!\[|\]\(", re.MULTILINE)
_WEB_IMAGE = re.compile(rf"(?<!\S)!\[[^\[\]]*\]\({_WEB}")
_MARK = "\ufdd1"  # A noncharacter.
_MARKED = re.compile(rf"{_MARK}(\d+){_MARK}")
_NEXT_MESSAGE = "\n\n# next"


def inert(reply: str) -> str:
    """Return Markdown that reads like `reply`, and leaves whatever follows it alone."""
    reply = re.sub(r"\r\n?", "\n", reply).replace(_MARK, "\ufffd").strip("\n").rstrip()
    if not reply:
        return ""
    escaped = _escaped(_closed(reply))
    if _is_inert(escaped) or _is_inert(escaped := _with_whole_cells(escaped)):
        return escaped
    return fenced(reply, "markdown")


def fenced(text: str, language: str = "") -> str:
    """Return `text` as a code block that nothing in it can end."""
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def _backticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _closed(reply: str) -> str:
    """Close a code block that a stopped reply left open, or it would swallow the rest."""
    last = parser().parse(reply + _NEXT_MESSAGE)[-1]
    return f"{reply}\n{last.markup}" if last.type == "fence" else reply


def _escaped(reply: str) -> str:
    """The parser gives no positions within a line, so each risk is marked and then looked for."""
    marked = _RISK.sub(
        lambda it: f"{it[0]}{_MARK}{it.start()}{_MARK}" if it["risk"] else it[0], reply
    )
    verbatim: set[int] = set()
    edits: list[tuple[int, int, str]] = []
    for token in _flattened(parser().parse(marked)):
        if token.type in ("fence", "code_block", "code_inline", "math", "math_block"):
            places = list(map(int, _MARKED.findall(token.content)))
            verbatim.update(places)
            if places and token.type.startswith("math"):
                edits += _formula_as_code(reply, token, places[0])
    for at in set(map(int, _MARKED.findall(marked))) - verbatim:
        escape = {"<": "&lt;", "!": "\\!", "]": "]\\"}[reply[at]]
        edits.append((at, at + 1, "" if _WEB_IMAGE.match(reply, at) else escape))
    pieces, done = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[0]):
        pieces += [reply[done:start], text]
        done = end
    return "".join([*pieces, reply[done:]])


def _formula_as_code(reply: str, token: Token, first_risk: int) -> list[tuple[int, int, str]]:
    """A formula cannot be escaped, and is ordinary text to a viewer that knows none."""
    source = _MARKED.sub("", token.markup)
    if not _LIVE_IN_A_FORMULA.search(source):
        return []
    # The token lacks the indentation and the quotation marks of the later lines.
    pattern = r"\n[ \t>]*?".join(map(re.escape, source.split("\n")))
    before = token.markup.partition(_MARK)[0][:-1]
    line_start = first_risk
    for _ in range(before.count("\n")):
        line_start = reply.rfind("\n", 0, line_start)
    start = line_start - len(before.partition("\n")[0])
    found = re.compile(pattern).match(reply, start)
    if found is None:
        return []
    if token.block:
        lead = reply[reply.rfind("\n", 0, start) + 1 : start]
        new_line, fence = "\n" + re.sub(r"[^>\s]", " ", lead), _backticks(source, 3)
        opening, closing = f"{fence}latex{new_line}", new_line + fence
    else:
        opening = closing = _backticks(source, 1)
    return [(start, start, opening), (found.end(), found.end(), closing)]


def _with_whole_cells(reply: str) -> str:
    lines = reply.split("\n")
    for token in parser().parse(reply):
        if token.type == "tr_open" and token.map:
            lines[token.map[0]] = with_bars_escaped(lines[token.map[0]])
    return "\n".join(lines)


def _is_inert(reply: str) -> bool:
    for dialect in _dialects():
        env: dict[str, dict[str, dict[str, str]]] = {}
        tokens = dialect.parse(reply + _NEXT_MESSAGE, env)
        defined = (each["href"] for each in env.get("references", {}).values())
        is_ended = tokens[-1].type == "heading_close"
        if not is_ended or any(map(_is_live, _flattened(tokens))) or any(map(_is_foreign, defined)):
            return False
    return True


def _is_live(token: Token) -> bool:
    return (
        token.type in ("html_block", "html_inline", "image")
        or (token.type == "link_open" and _is_foreign(str(token.attrs["href"])))
        or (token.type == "text" and "![" in token.content)  # Another message may define it.
    )


def _is_foreign(address: str) -> bool:
    return ":" in address and not re.match(rf"{_WEB}|#", address)


@functools.cache
def _dialects() -> list[MarkdownIt]:
    dialects = [MarkdownIt(), MarkdownIt().enable("table"), parser().enable("reference")]
    for dialect in dialects:
        dialect.options.update(html=True, maxNesting=100)
        dialect.validateLink = lambda url: True  # type: ignore[method-assign]
        dialect.disable("text_join")  # An escaped character stays a token of its own.
    return dialects


def _flattened(tokens: Iterable[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _flattened(token.children or ())
