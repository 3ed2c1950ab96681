"""Converting the inline Markdown of one paragraph to styled spans."""

from typing import TYPE_CHECKING

from fireside.chats.links import BARE_ADDRESS, is_web_address
from fireside_gui.text.parts import LINE_BREAK, Span, Spans

if TYPE_CHECKING:
    from markdown_it.token import Token

_EMPHASIS = {"strong": "bold", "em": "italic", "s": "struck"}


def spans_of(inline: "Token") -> Spans:
    """Return the spans for one of markdown-it's `inline` tokens."""
    spans, active, link = [], list[str](), ""
    for token in inline.children or ():
        styles = frozenset(active)
        if token.tag in _EMPHASIS:
            active.append(_EMPHASIS[token.tag]) if token.nesting > 0 else active.pop()
        elif token.tag == "a":
            link = _web_only(token.attrs.get("href", ""))
        elif token.type in ("softbreak", "hardbreak"):
            spans.append(Span(LINE_BREAK, styles))
        elif token.type == "code_inline":
            spans.append(Span(token.content, styles | {"code"}, link))
        elif token.type == "math":
            spans.append(Span(token.markup, styles | {"math"}, latex=token.content))
        elif token.type == "footnote_ref":
            spans.append(Span(f"[{token.content}]", styles | {"raised"}, link))
        elif token.type == "image":  # Never loaded: it is a link, like any other.
            spans.append(Span(token.content or "image", styles, _web_only(token.attrs["src"])))
        elif token.content:
            spans += (
                [Span(token.content, styles, link)] if link else _with_links(token.content, styles)
            )
    return tuple(spans)


def _with_links(text: str, styles: frozenset[str]) -> list[Span]:
    pieces = enumerate(BARE_ADDRESS.split(text))
    return [Span(piece, styles, piece if number % 2 else "") for number, piece in pieces if piece]


def _web_only(address: object) -> str:
    return str(address) if is_web_address(str(address)) else ""
