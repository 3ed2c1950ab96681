"""The Markdown of replies: CommonMark with tables and LaTeX, and without HTML."""

import functools
import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_inline import StateInline

_DISPLAY = r"\$\$(?P<dollars>.+?)\$\$|\\\[(?P<brackets>.+?)\\\]"
# A lone dollar must hug its formula, or that must look like one: "$5 or $10" and "$A/$B" are text.
_DOLLAR = r"\$(?P<dollar>[^\s$](?:[^$\n]*[^\s$])?| [^$\n|]*[=\\^_][^$\n|]* )\$(?![A-Za-z0-9])"
_INLINE = re.compile(rf"{_DISPLAY}|\\\((?P<round>.+?)\\\)|{_DOLLAR}", re.DOTALL)
_HOLDS_ITS_BARS = re.compile(rf"`[^`\n]*`|\\\(.+?\\\)|{_DOLLAR}")
_HIDDEN_BAR = "\ufdd0"  # A noncharacter.
_BLOCK = re.compile(rf"(?:{_DISPLAY})\s*", re.DOTALL)
_CLOSERS = {"$$": "$$", "\\[": "\\]"}
_LONGEST_FORMULA, _MOST_LINES = 2000, 40


def parser() -> MarkdownIt:
    """Return a Markdown parser in which formulas become `math` and `math_block` tokens."""
    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
    # A reference defined late would change text that has long been shown.
    markdown.enable(["table", "strikethrough"]).disable("reference")
    markdown.inline.ruler.before("escape", "math", _inline_math)
    markdown.block.ruler.before("fence", "math_block", _block_math, {"alt": ["paragraph", "list"]})
    markdown.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    return markdown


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


def _inline_math(state: StateInline, silent: bool) -> bool:
    match = _INLINE.match(state.src, state.pos, min(state.posMax, state.pos + _LONGEST_FORMULA))
    if match and not silent:
        token = state.push("math", "", 0)
        token.content, token.markup = match[match.lastgroup or 0].strip(), match[0]
    state.pos = match.end() if match else state.pos
    return match is not None


def _block_math(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    closer, text = _CLOSERS.get(line(start)[:2]), ""
    for last in range(start, min(end, start + _MOST_LINES)) if closer else ():
        text += line(last) + "\n"
        if not line(last) or text.find(closer or "", 2) >= 0:
            match = _BLOCK.fullmatch(text)
            if not match or text.count(closer or "", 2) > 1:
                return False
            if not silent:
                token = state.push("math_block", "", 0)
                token.content, token.markup = match[match.lastgroup or 0].strip(), text.strip()
                token.map, state.line = [start, last + 1], last + 1
            return True
    return False
