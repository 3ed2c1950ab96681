"""Highlighting code as it grows."""

import functools
from typing import TYPE_CHECKING, Any

from fireside_gui.text.parts import Span, Spans, styled

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# By the start of a Pygments token type; the first that fits.
_COLORS = {
    "Token.Comment": "quiet",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "good",
    "Token.Literal.Number": "accent",
    "Token.Generic.Inserted": "good",
    "Token.Generic.Deleted": "bad",
    **dict.fromkeys(
        (f"Token.Name.{each}" for each in ("Function", "Class", "Tag", "Decorator")), "name"
    ),
}
_UNSETTLED_LINES, _MOST_UNSETTLED_LINES = 6, 120
_LONGEST_LEXED_LINE = 2000


class CodeBlock:
    """Highlights streamed code, lexing again only from a line outside any string or comment."""

    def __init__(self, language: str, lexer: "Lexer | None") -> None:
        self.language = language
        self._lexer = lexer
        self._settled: list[Spans] = []
        self._settled_text = ""

    def lines(self, code: str) -> list[Spans]:
        if not code.startswith(self._settled_text):
            self._settled, self._settled_text = [], ""
        tail = code[len(self._settled_text) :]
        lines, restarts = self._lex(tail)
        limit = len(lines) - _UNSETTLED_LINES
        forced = limit if len(lines) > _MOST_UNSETTLED_LINES else 0
        settle = max((at for at in restarts if at <= limit), default=forced)
        result = self._settled + lines
        self._settled += lines[:settle]
        self._settled_text += "".join(f"{line}\n" for line in tail.split("\n")[:settle])
        return result

    def _lex(self, code: str) -> tuple[list[Spans], list[int]]:
        plain = code.split("\n")
        if self._lexer is None or max(map(len, plain)) > _LONGEST_LEXED_LINE:
            return [(styled(line),) for line in plain], list(range(len(plain)))
        lines: list[list[Span]] = [[]]
        restarts = []
        for _, kind, text in self._lexer.get_tokens_unprocessed(f"{code}\n"):
            styles = _styles(kind)
            for number, piece in enumerate(text.split("\n")):
                if number:
                    restarts += [len(lines)] if not styles and text.isspace() else []
                    lines.append([])
                if lines[-1] and lines[-1][-1].styles == styles:
                    lines[-1][-1] = Span(lines[-1][-1].text + piece, styles)
                elif piece:
                    lines[-1].append(Span(piece, styles))
        if ["".join(span.text for span in line) for line in lines[:-1]] != plain:
            return [(styled(line),) for line in plain], []  # Some lexers drop text.
        return list(map(tuple, lines[:-1])), restarts


@functools.cache
def _styles(kind: Any) -> frozenset[str]:
    name = str(kind)
    return frozenset(
        next(([color] for start, color in _COLORS.items() if name.startswith(start)), [])
    )
