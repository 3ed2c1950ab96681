"""The Markdown of replies: CommonMark with tables and LaTeX, and without HTML."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_DISPLAY = r"\$\$(?P<dollars>.+?)\$\$|\\\[(?P<brackets>.+?)\\\]"
# A lone dollar counts only when it hugs its formula, so that "$5 or $10" stays money.
_INLINE = re.compile(
    rf"{_DISPLAY}|\\\((?P<round>.+?)\\\)|\$(?P<dollar>[^\s$](?:[^$\n]*[^\s$])?)\$(?!\d)", re.DOTALL
)
_BLOCK = re.compile(rf"(?:{_DISPLAY})\s*", re.DOTALL)
_CLOSERS = {"$$": "$$", "\\[": "\\]"}
_LONGEST_FORMULA, _MOST_LINES = 2000, 40


def parser() -> MarkdownIt:
    """Formulas become `math` and `math_block` tokens."""
    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
    # A reference defined late would change text that has long been shown.
    markdown.enable(["table", "strikethrough"]).disable("reference")
    markdown.inline.ruler.before("escape", "math", _inline_math)
    markdown.block.ruler.before("fence", "math_block", _block_math, {"alt": ["paragraph", "list"]})
    return markdown


def is_web_address(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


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
