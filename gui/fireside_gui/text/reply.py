"""A reply's Markdown as parts. Only the unfinished end is parsed again as it streams."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fireside_gui.text.assets import Assets
from fireside_gui.text.highlight import CodeBlock
from fireside_gui.text.inline import spans_of
from fireside_gui.text.parts import Cell, Part, Span, Spans, styled

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_OPEN_FORMULA_LINES = 40
_WORDS = re.compile(r"[A-Za-z ,.;'’\"?]*")
_ENDS_IN_WORDS = re.compile(r" [A-Za-z][A-Za-z,.;'’\"?]* ?\Z")


@functools.cache
def _parser() -> MarkdownIt:
    from fireside.chats.markdown import parser  # Imported late, to speed up start-up.

    return parser()


class _Unit(NamedTuple):
    """A top-level block or list item: parsing can start again at its first line."""

    line: int
    tokens: list[Token]


class ReplyText:
    """An incremental Markdown parser for one reply, which keeps the blocks that are finished."""

    def __init__(self, assets: Assets) -> None:
        self.code_blocks: list[CodeBlock] = []
        self._assets = assets
        self._settled: list[Part] = []
        self._settled_text = self._last_text = ""
        self._last_parts: list[Part] = []
        self._settled_blocks = 0
        self._code_count = 0
        self._code_parts: dict[int, list[Part]] = {}

    def parts(self, text: str) -> list[Part]:
        """Return the parts of the reply so far. `text` must extend that of the previous call."""
        self._last_parts = self._with_more_words(text) or self._parsed(text)
        self._last_text = text
        return list(self._last_parts)

    def _with_more_words(self, text: str) -> list[Part] | None:
        """Most frames only add words to a sentence, which needs no parsing."""
        before, last = self._last_text, next(reversed(self._last_parts), None)
        if not (
            last and last.kind == "text" and last.spans and _ENDS_IN_WORDS.search(before[-40:])
        ):
            return None
        shown, span = before.rstrip(" "), last.spans[-1]
        is_plain = span == Span(span.text) and span.text[-1:] == shown[-1]
        if not (is_plain and _WORDS.fullmatch(text, len(before))):
            return None
        longer = Span(span.text + text[len(shown) :].rstrip(" "))
        return [*self._last_parts[:-1], last._replace(spans=(*last.spans[:-1], longer))]

    def _parsed(self, text: str) -> list[Part]:
        tail = text.replace("\r\n", "\n").replace("\r", "\n")[len(self._settled_text) :]
        self._code_count = self._settled_blocks
        if fence := _open_fence(tail):  # The parser would take too long over a long one.
            return self._settled + list(self._code(*fence, Part("code")))
        lines, units = tail.split("\n"), list(_units(_parser().parse(tail)))
        settle, parts = _settled_count(units, lines), list[Part]()
        for number, unit in enumerate(units):
            if number == settle:
                self._settled += parts
                self._settled_text += "".join(f"{line}\n" for line in lines[: unit.line])
                self._settled_blocks, parts = self._code_count, []
            parts += self._unit_parts(unit.tokens)
        return self._settled + parts

    def code(self, language: str, code: str) -> list[Part]:
        """Return one more code block, to follow the last call's parts."""
        count = self._code_count
        parts = list(self._code(language, code, Part("code")))
        self._code_count = count
        return parts

    def _unit_parts(self, tokens: list[Token]) -> Iterator[Part]:
        place = Part("text")
        rows: list[list[Cell]] = []
        for before, token in zip([tokens[0], *tokens], tokens, strict=False):
            if token.tag in ("li", "blockquote"):
                if place.marker and token.nesting < 0:
                    yield place  # An item that is still empty.
                place = _nested(place, token)
            elif token.type == "tr_open":
                rows.append([])
            elif before.type in ("th_open", "td_open") and token.type == "inline":
                rows[-1].append(
                    Cell(spans_of(token), str(before.attrs.get("style", "")).rpartition(":")[2])
                )
            elif made := list(self._leaf(before, token, place, rows)):
                if place.marker and made[0].kind not in ("text", "heading"):
                    yield place
                yield from made
                place = place._replace(marker="")

    def _leaf(
        self, before: Token, token: Token, place: Part, rows: list[list[Cell]]
    ) -> Iterator[Part]:
        unmarked = place._replace(marker="")
        match token.type:
            case "inline" if before.type == "heading_open":
                yield place._replace(
                    kind="heading", level=int(before.tag[1]), spans=spans_of(token)
                )
            case "inline":
                yield place._replace(spans=spans_of(token))
            case "fence" | "code_block":
                yield from self._code(token.info, token.content, unmarked._replace(kind="code"))
            case "math_block":
                formula = Span(token.markup, frozenset({"math"}), latex=token.content)
                yield unmarked._replace(kind="formula", spans=(formula,))
            case "hr":
                yield unmarked._replace(kind="rule")
            case "table_close":
                yield unmarked._replace(kind="table", rows=tuple(map(tuple, rows)))
                rows.clear()

    def _code(self, info: str, code: str, place: Part) -> Iterator[Part]:
        language, number = next(iter(info.split()), "")[:30], self._code_count
        self._code_count += 1
        if number == len(self.code_blocks) or self.code_blocks[number].language != language:
            self.code_blocks[number:] = [CodeBlock(language, self._assets.lexer(language.lower()))]
        copy = styled("Copy", link=f"code.{number}", icon="copy")
        yield place._replace(kind="code_head", spans=(styled(f"{language}\t"), copy))
        # Unchanged lines keep the same objects, which makes comparing them quick.
        lines: list[Spans] = self.code_blocks[number].lines(code.removesuffix("\n"))
        known = self._code_parts.get(number, [])
        same = next(
            (
                at
                for at, (part, line) in enumerate(zip(known, lines, strict=False))
                if part.spans is not line
            ),
            min(len(known), len(lines)),
        )
        self._code_parts[number] = known[:same] + [
            place._replace(spans=line) for line in lines[same:]
        ]
        yield from self._code_parts[number]


def _open_fence(text: str) -> tuple[str, str] | None:
    """Return the language and code, if all of `text` is one code block that has not ended."""
    opening = re.match(r"(`{3,}(?=[^`\n]*\n)|~{3,})([^\n]*)\n", text)
    if opening is None or "\0" in text:
        return None
    code = text[opening.end() :]
    closing = rf"\n {{0,3}}{opening[1]}{opening[1][0]}*[ \t]*(\n|$)"
    return None if re.search(closing, f"\n{code}") else (opening[2], code)


def _units(tokens: list[Token]) -> Iterator[_Unit]:
    unit = None
    for token in tokens:
        if token.map and (token.type == "list_item_open" if token.level == 1 else not token.level):
            if token.tag in ("ul", "ol"):
                continue
            if unit:
                yield unit
            unit = _Unit(token.map[0], [])
        if unit:
            unit.tokens.append(token)
    if unit:
        yield unit


def _settled_count(units: list[_Unit], lines: list[str]) -> int:
    """Return how many units no later text can change."""
    # Until its first line is whole, the last unit may yet turn out to belong to the one before.
    certain = len(lines) - 2
    # So may everything after a formula that has not ended, as far as a blank line.
    for number in range(len(lines) - 1, max(-1, len(lines) - _OPEN_FORMULA_LINES), -1):
        if number < len(lines) - 1 and not lines[number].strip():
            break
        if "$$" in lines[number] or "\\[" in lines[number]:
            certain = min(certain, number)
    return max(0, sum(unit.line < certain for unit in units) - 1)


def _nested(place: Part, token: Token) -> Part:
    if token.tag == "blockquote":
        return place._replace(quotes=place.quotes + token.nesting)
    marker = (f"{token.info}." if token.info else "•") if token.nesting > 0 else ""
    return place._replace(indent=place.indent + token.nesting, marker=marker)
