"""Emphasis as its writer meant it, where CommonMark's rules go wrong."""

import re
import unicodedata

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_inline import StateInline, emphasis, strikethrough

_SPECIAL_NAME = re.compile(r"__[a-z][a-z0-9]*+(?:_[a-z0-9]++)*+__(?!\w)")


def emphasis_plugin(markdown: MarkdownIt) -> None:
    """Find emphasis in text without spaces, and none in `2*3*4` or `__init__`."""
    markdown.inline.ruler.at("emphasis", _adjusted(emphasis.tokenize))
    markdown.inline.ruler.at("strikethrough", _adjusted(strikethrough.tokenize))
    markdown.inline.ruler.before("emphasis", "special_name", _special_name)


def _adjusted(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    def adjusted_rule(state: StateInline, silent: bool) -> bool:
        start, known = state.pos, len(state.delimiters)
        if not rule(state, silent):
            return False
        before = state.src[start - 1] if start else " "
        after = state.src[state.pos] if state.pos < state.posMax else " "
        run = state.src[start : state.pos]
        for delimiter in state.delimiters[known:] if run[0] != "_" else ():
            # CommonMark wants a space beside punctuation, and these languages write none.
            if _is_east_asian(before) or _is_east_asian(after):
                delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
            elif before.isdigit() and after.isdigit():
                delimiter.open = False
            elif (before, run) == (":", "**"):
                delimiter.close = True
        return True

    return adjusted_rule


def _is_east_asian(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F", "H")


def _special_name(state: StateInline, silent: bool) -> bool:
    name = _SPECIAL_NAME.match(state.src, state.pos, state.posMax)
    if name is None:
        return False
    if not silent:
        state.append_pending(name[0])
    state.pos = name.end()
    return True
