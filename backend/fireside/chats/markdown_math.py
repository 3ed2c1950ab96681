"""Finding LaTeX in Markdown, in all the ways that models write it."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

# No search looks further ahead than this, so parsing takes linear time.
_LONGEST_FORMULA, _MOST_LINES = 2000, 40
_BEGIN = (
    r"\\begin\{(?P<name>(?:align(?:at|ed|edat)?|flalign|eqnarray|equation|displaymath|multline"
    r"|gather(?:ed)?|split|d?cases|array|(?:[pbBvV]|small)?matrix)\*?)\}"
)
_DISPLAY = (
    r"\$\$(?P<dollars>.+?)\$\$|\\\[(?P<brackets>.+?)\\\]"
    rf"|(?P<environment>{_BEGIN}.+?\\end\{{(?P=name)\}})"
)
# A lone dollar must hug its formula, or that must look like one: "$5 or $10" and "$A/$B" are text.
_DOLLAR = r"\$(?P<dollar>[^\s$](?:[^$\n]*[^\s$])?| [^$\n|=\\^_]*+[=\\^_][^$\n|]* )\$(?![A-Za-z0-9])"
_COMMAND = r"\\(?:ce|pu|boxed)\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*+\})*+\})++\}"
_INLINE = re.compile(
    rf"{_DISPLAY}|\\\((?P<round>.+?)\\\)|{_DOLLAR}|(?P<command>{_COMMAND})", re.DOTALL
)
_OPENER = re.compile(rf"\$\$|\\\[|{_BEGIN}")
_BLOCK = re.compile(rf"(?:{_DISPLAY})\s*", re.DOTALL)
ONE_LINE_FORMULA = rf"\\\((?:(?!\\\().)+?\\\)|{_DOLLAR}"


def math_plugin(markdown: MarkdownIt) -> None:
    """Make `math` and `math_block` tokens, whose `markup` is the formula with its delimiters."""
    markdown.inline.ruler.before("escape", "math", _inline_math)
    markdown.block.ruler.before("fence", "math_block", _block_math, {"alt": ["paragraph", "list"]})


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

    opener = _OPENER.match(line(start))
    if opener is None:
        return False
    closer, text = opener[0].replace("\\begin", "\\end").replace("[", "]"), ""
    for last in range(start, min(end, start + _MOST_LINES)):
        text += line(last) + "\n"
        if not line(last) or text.find(closer, 2) >= 0:
            match = text.count(closer, 2) == 1 and _BLOCK.fullmatch(text)
            if match and not silent:
                token = state.push("math_block", "", 0)
                token.content, token.markup = match[match.lastgroup or 0].strip(), text.strip()
                token.map, state.line = [start, last + 1], last + 1
            return bool(match)
    return False
