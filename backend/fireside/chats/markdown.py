"""The Markdown of replies: CommonMark with tables, task lists, footnotes and LaTeX, and no HTML."""

import functools
import itertools
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from fireside.chats.markdown_emphasis import emphasis_plugin
from fireside.chats.markdown_footnotes import footnotes_plugin
from fireside.chats.markdown_math import ONE_LINE_FORMULA, math_plugin
from fireside.chats.markdown_references import references_plugin

_HOLDS_ITS_BARS = re.compile(rf"`[^`\n]*`|{ONE_LINE_FORMULA}")
_HIDDEN_BAR = "\ufdd0"  # A noncharacter.
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:(?:\\[\w.-]+)+\Z")
_LONGEST_PATH = 260


def parser() -> MarkdownIt:
    """Return a Markdown parser that also makes `math`, `math_block` and `footnote_ref` tokens."""
    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True, "tasklists": True})
    markdown.enable(["table", "strikethrough"]).disable("reference")
    markdown.use(math_plugin).use(footnotes_plugin).use(emphasis_plugin).use(references_plugin)
    markdown.inline.ruler.before("escape", "path_separator", _path_separator)
    markdown.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    markdown.core.ruler.after("inline", "cell_breaks", _break_cells)
    markdown.core.ruler.after("inline", "task_boxes", _add_task_boxes)
    return markdown


def with_bars_escaped(row: str) -> str:
    """Return a table's row as other parsers need it, which split it inside code too."""
    return _with_bars_hidden(row).replace(_HIDDEN_BAR, "\\|")


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read a table, keeping a bar inside code or a formula: it would push cells off the row."""
    source, first = state.src, len(state.tokens)
    if "|" not in source[state.bMarks[start] : state.eMarks[start]]:
        return False
    state.src = _with_bars_hidden(source)
    try:
        return table(state, start, end, silent)
    finally:
        state.src = source
        for token in state.tokens[first:]:
            token.content = token.content.replace(_HIDDEN_BAR, "|")


@functools.lru_cache(maxsize=1)
def _with_bars_hidden(source: str) -> str:
    return _HOLDS_ITS_BARS.sub(lambda match: re.sub(r"(?<!\\)\|", _HIDDEN_BAR, match[0]), source)


def _path_separator(state: StateInline, silent: bool) -> bool:
    r"""Keep the last backslash of `C:\Users\me\.ssh`, which CommonMark takes for an escape."""
    at = state.pos
    if not state.src.startswith(("\\.", "\\_"), at, state.posMax):
        return False
    if not _WINDOWS_PATH.search(state.src, max(0, at - _LONGEST_PATH), at):
        return False
    if not silent:
        state.append_pending(state.src[at : at + 2])
    state.pos += 2
    return True


def _break_cells(state: StateCore) -> None:
    """Read `<br>` in a cell, which has no other way to break a line."""
    for before, token in itertools.pairwise(state.tokens):
        if before.type in ("th_open", "td_open") and "<" in token.content:
            token.children = [new for old in token.children or () for new in _split_at_breaks(old)]


def _split_at_breaks(token: Token) -> Iterator[Token]:
    if token.type != "text":
        yield token
        return
    for number, line in enumerate(_BREAK.split(token.content)):
        if number:
            yield Token("hardbreak", "br", 0)
        yield token.copy(content=line)


def _add_task_boxes(state: StateCore) -> None:
    for item, inline in zip(state.tokens, state.tokens[2:], strict=False):
        if "checked" in item.meta:
            box = Token("text", "", 0, content="☑ " if item.meta["checked"] else "☐ ")
            inline.children = [box, *(inline.children or ())]
