"""Links such as `[the guide][1]`, whose address is on a line of its own: `[1]: https://…`.

CommonMark hides that line and turns any `[1]` into a link. In a reply the line is a source that
the reader should see, and a lone `[1]` is more often an index.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

_DEFINITION = re.compile(r"^ *\[([^\[\]\n]{1,200})\]: *<?((?i:https?)://[^\s<>]+)", re.MULTILINE)
_LINK = re.compile(r"(?<![A-Za-z0-9_\]])\[([^\[\]]{1,500})\]\[([^\[\]]{0,200})\]")


def references_plugin(markdown: MarkdownIt) -> None:
    """Read `[text][label]` and `[label][]` as links. A parse leaves `addresses` in its `env`."""
    markdown.core.ruler.before("inline", "addresses", _collect_addresses)
    markdown.inline.ruler.after("link", "reference_link", _link)


def _collect_addresses(state: StateCore) -> None:
    paragraphs = (token.content for token in state.tokens if token.type == "inline")
    definitions = [each for text in paragraphs for each in _DEFINITION.findall(text)]
    state.env["addresses"] = {
        normalizeReference(label): url for label, url in reversed(definitions)
    }


def _link(state: StateInline, silent: bool) -> bool:
    match = None if silent or state.linkLevel else _LINK.match(state.src, state.pos, state.posMax)
    address = match and state.env["addresses"].get(normalizeReference(match[2] or match[1]))
    if not (match and address):
        return False
    end = state.posMax
    state.push("link_open", "a", 1).attrs = {"href": state.md.normalizeLink(address)}
    state.pos, state.posMax = match.span(1)
    state.md.inline.tokenize(state)
    state.push("link_close", "a", -1)
    state.pos, state.posMax = match.end(), end
    return True
