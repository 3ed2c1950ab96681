"""A reply's Markdown as HTML that loads nothing and runs nothing."""

import base64
import html
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict

from fireside.chats.formulas import draw_formula
from fireside.chats.links import BARE_ADDRESS, is_web_address
from fireside.chats.markdown import parser

_Tokens = Sequence[Token]
_OWN_DIRECTION = ("p", "ul", "ol", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6")


def reply_renderer() -> MarkdownIt:
    """Return a parser for `render`, whose `env` must number the `message` on its page."""
    markdown = parser()
    markdown.validateLink = is_web_address  # type: ignore[method-assign, assignment]
    markdown.options["highlight"] = _highlighted
    markdown.renderer = _Renderer()
    return markdown


class _Renderer(RendererHTML):
    """markdown-it calls the method that is named after a token's type."""

    _is_in_link = False

    def render(self, tokens: _Tokens, options: OptionsDict, env: EnvType) -> str:
        for token in tokens:
            # An element with a direction of its own is passed over when its parent's is found.
            if token.nesting > 0 and not token.level and token.tag in _OWN_DIRECTION:
                token.attrSet("dir", "auto")
        env["footnotes"] = {each.meta["footnote"] for each in tokens if "footnote" in each.meta}
        return super().render(tokens, options, env)

    def table_open(self, *_: object) -> str:
        return '<div class="table" dir="auto" tabindex="0"><table>\n'

    def table_close(self, *_: object) -> str:
        return "</table></div>\n"

    def fence(self, tokens: _Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        code = super().fence(tokens, idx, options, env)
        return code.replace("<pre>", '<pre dir="ltr" tabindex="0">', 1)

    code_block = fence

    def list_item_open(self, tokens: _Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        if label := tokens[idx].meta.get("footnote"):
            marker = f"list-style-type: '{label}. '"
            return f'<li class="footnote" id="note-{env["message"]}-{label}" style="{marker}">'
        return self.renderToken(tokens, idx, options, env)  # A task's box is in its text.

    def footnote_ref(self, tokens: _Tokens, idx: int, _options: object, env: EnvType) -> str:
        label = tokens[idx].content
        if self._is_in_link or label not in env["footnotes"]:
            return f"<sup>[{label}]</sup>"
        return f'<sup><a href="#note-{env["message"]}-{label}">[{label}]</a></sup>'

    def link_open(self, tokens: _Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        self._is_in_link = tokens[idx].nesting > 0
        return self.renderToken(tokens, idx, options, env)

    link_close = link_open

    def text(self, tokens: _Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        pieces = enumerate(map(html.escape, BARE_ADDRESS.split(tokens[idx].content)))
        return "".join(
            f'<a href="{piece}">{piece}</a>' if number % 2 and not self._is_in_link else piece
            for number, piece in pieces
        )

    def image(self, tokens: _Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        address = html.escape(str(tokens[idx].attrs["src"]))
        return f'<a href="{address}">{html.escape(tokens[idx].content) or address}</a>'

    def math(self, tokens: _Tokens, idx: int, *_: object) -> str:
        token = tokens[idx]
        formula = draw_formula(token.content, 17, "#26211C", is_display=token.block)
        if formula is None:
            return f"<code>{html.escape(token.markup)}</code>"
        picture = base64.b64encode(formula.svg.encode()).decode()
        return (
            f'<img alt="{html.escape(token.markup)}" src="data:image/svg+xml;base64,{picture}" '
            f'style="vertical-align: {-formula.descent:.1f}px">'
        )

    def math_block(self, tokens: _Tokens, idx: int, *_: object) -> str:
        return f'<p class="formula">{self.math(tokens, idx)}</p>\n'


def _highlighted(code: str, language: str, _attributes: str) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    except ClassNotFound:
        return ""
