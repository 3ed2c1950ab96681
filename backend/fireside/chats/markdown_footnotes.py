"""Footnotes that can stream: each keeps its label and its place, so none changes earlier text."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_NUMBER, _NAME = r"[0-9]{1,4}", r"[^\W\d](?:\w[\w-]{0,40})?"
# A reference is read before its definition, so only its looks tell it from a class like [^a-z].
_REFERENCE = re.compile(rf"\[\^({_NUMBER})\](?!\()|(?<=[^\s(/])\[\^({_NAME})\](?![(+{{])")
_DEFINITION = re.compile(rf"\[\^({_NUMBER}|{_NAME})\]:[ \t]*")
_INDENT = 4


def footnotes_plugin(markdown: MarkdownIt) -> None:
    """Make a reference a `footnote_ref` token, and a definition a list of one item."""
    markdown.inline.ruler.before("link", "footnote_ref", _reference)
    markdown.block.ruler.before("reference", "footnote", _definition, {"alt": ["paragraph"]})


def _reference(state: StateInline, silent: bool) -> bool:
    # In a look-ahead, a token that starts with a bracket would be taken for a link in a link.
    match = None if silent else _REFERENCE.match(state.src, state.pos, state.posMax)
    if match:
        state.push("footnote_ref", "", 0).content = match[1] or match[2]
        state.pos = match.end()
    return match is not None


def _definition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    match = _DEFINITION.match(state.src, state.bMarks[start] + state.tShift[start])
    if match is None or state.is_code_block(start):
        return False
    if silent:
        return True
    lines = [start, start + 1]
    state.push("ordered_list_open", "ol", 1).map = lines
    item = state.push("list_item_open", "li", 1)
    item.map, item.info, item.meta = lines, match[1], {"footnote": match[1]}
    # The rest of the line, and the indented lines after it, are parsed as blocks of their own.
    outside = state.blkIndent, state.bMarks[start], state.tShift[start], state.sCount[start]
    state.blkIndent += _INDENT
    state.bMarks[start], state.tShift[start], state.sCount[start] = match.end(), 0, state.blkIndent
    state.md.block.tokenize(state, start, end)
    state.blkIndent, state.bMarks[start], state.tShift[start], state.sCount[start] = outside
    lines[1] = state.line
    state.push("list_item_close", "li", -1)
    state.push("ordered_list_close", "ol", -1)
    return True
