"""A reply's Markdown as parts. Only the unfinished end is parsed again as it streams."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fireside_gui.text.assets import Assets
from fireside_gui.text.highlight import CodeBlock
from fireside_gui.text.inline import spans_of
from fireside_gui.text.parts import Cell, Part, Span, Spans, Within, pieces, styled, text_of
from fireside_gui.text.resumption import LOOKAHEAD, Resumption, after_rows, after_words

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_OPEN_FORMULA_LINES = 40
_MOST_UNPARSED = 300
_LONGEST_CODE_LINE = 5000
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


class _Fence(NamedTuple):
    info: str
    code: str
    length: int
    """That of its source, or 0 while it may still grow."""


class ReplyText:
    """An incremental Markdown parser for one reply, which keeps the blocks that are finished."""

    def __init__(self, assets: Assets | None, within: Within = "") -> None:
        """Without `assets`, code is not highlighted."""
        self.is_provisional = False
        """Whether parsing the whole text at once might give other parts."""
        self._assets = assets
        self._place = Part("text", within=within)
        self._settled: list[Part] = []
        self._settled_length = self._parsed_length = 0
        self._resumption: Resumption | None = None
        self._last_text = ""
        self._last_parts: list[Part] = []
        self._settled_blocks = self._blocks = 0
        """Code blocks and tables are numbered together, for their Copy links."""
        self._code_blocks: dict[int, CodeBlock] = {}
        self._code_parts: dict[int, list[Part]] = {}

    def parts(self, text: str) -> list[Part]:
        """Return the parts of the reply so far. `text` must extend that of the previous call."""
        if text != self._last_text:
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
        if len(text) > self._parsed_length + _MOST_UNPARSED:  # Or the next parse would be long.
            return None
        shown, span = before.rstrip(" "), last.spans[-1]
        is_plain = span == Span(span.text) and span.text[-1:] == shown[-1]
        if not (is_plain and _WORDS.fullmatch(text, len(before))):
            return None
        longer = Span(span.text + text[len(shown) :].rstrip(" "))
        return [*self._last_parts[:-1], *pieces(last._replace(spans=(*last.spans[:-1], longer)))]

    def _parsed(self, text: str) -> list[Part]:
        self._parsed_length, self._blocks = len(text), self._settled_blocks
        tail = text.replace("\r\n", "\n").replace("\r", "\n")[self._settled_length :]
        while fence := _leading_fence(tail):  # The parser would take too long over a long one.
            parts = list(self._code(fence.info, fence.code, self._place))
            if not fence.length:
                return self._settled + parts
            self._settle(parts, fence.length)
            tail = tail[fence.length :]
        if self._resumption:
            tail = self._resumption.shortened(tail)
        env: dict[str, object] = {}
        lines, units = tail.split("\n"), list(_units(_parser().parse(tail, env)))
        # A link that is already settled may be waiting for one of these addresses.
        self.is_provisional |= bool(self._last_text and env["addresses"])
        settle, parts = _settled_count(units, lines), []
        for number, unit in enumerate(units):
            if number and number == settle:
                self._settle(parts, sum(len(line) + 1 for line in lines[: unit.line]))
                parts = []
            own = list(self._unit_parts(unit.tokens))
            if self._resumption and not number:
                if not self._resumption.fits(own):  # A paragraph has turned out to be a heading.
                    self._resumption = None
                    return self._parsed(text)
                parts += self._resumption.joined(own)
            else:
                parts += own
        if len(units) == 1 and self._last_text:  # Only a text that is growing gains by it.
            self._resume_later(units[0], tail, parts)
        return self._settled + parts

    def _settle(self, parts: list[Part], length: int) -> None:
        self._settled += parts
        self._settled_length += length + (self._resumption.skipped if self._resumption else 0)
        self._settled_blocks, self._resumption = self._blocks, None

    def _resume_later(self, unit: _Unit, tail: str, parts: list[Part]) -> None:
        """Settle the start of a table or a paragraph that is still being written."""
        first, earlier = unit.tokens[0], self._resumption
        is_footnote = tail.lstrip().startswith("[^")  # A stub would lose its label.
        if first.type == "table_open" and first.map:
            self._resumption = after_rows(earlier, tail, range(*first.map), parts)
        elif parts and parts[0].kind == "text" and not is_footnote:
            self._resumption = after_words(earlier, tail, parts, self._parts_of)
            self.is_provisional |= bool(self._resumption and self._resumption.is_provisional)

    def _parts_of(self, paragraph: str) -> list[Part]:
        return list(self._unit_parts(_parser().parse(paragraph)))

    def code(self, language: str, code: str, number: int = 0) -> list[Part]:
        """Return a code block to follow the last call's parts. `number` tells several apart."""
        count = self._blocks
        self._blocks += number
        parts = list(self._code(language, code, self._place))
        self._blocks = count
        return parts

    def _unit_parts(self, tokens: list[Token]) -> Iterator[Part]:
        place = self._place
        rows: list[list[Cell]] = []
        for before, token in zip([tokens[0], *tokens], tokens, strict=False):
            if token.tag in ("li", "blockquote"):
                if place.marker and token.nesting < 0:
                    yield place  # An item that is still empty.
                place = _nested(place, token)
            elif token.type == "tr_open":
                rows.append([])
            elif before.type in ("th_open", "td_open") and token.type == "inline":
                alignment = str(before.attrs.get("style", "")).rpartition(":")[2]
                rows[-1].append(Cell(spans_of(token), alignment, token.content))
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
                yield from pieces(place._replace(spans=spans_of(token)))
            case "fence" | "code_block":
                yield from self._code(token.info, token.content, unmarked)
            case "math_block":
                formula = Span(token.markup, frozenset({"math"}), latex=token.content)
                yield unmarked._replace(kind="formula", spans=(formula,))
            case "hr":
                yield unmarked._replace(kind="rule")
            case "table_close":
                yield from self._table(rows, unmarked)
                rows.clear()

    def _table(self, rows: list[list[Cell]], place: Part) -> Iterator[Part]:
        name = f"{place.within}{self._blocks}"
        self._blocks += 1
        links = (
            styled("Markdown", link=f"table.{name}", icon="copy"),
            styled("\u2003"),
            styled("Spreadsheet", link=f"cells.{name}", icon="copy"),
        )
        yield place._replace(kind="table_head", spans=(styled("Table\t"), *links))
        for number, cells in enumerate(rows):
            yield place._replace(kind="row", level=int(not number), cells=tuple(cells))

    def _code(self, info: str, code: str, place: Part) -> Iterator[Part]:
        language, number = next(iter(info.split()), "")[:30], self._blocks
        self._blocks += 1
        if number not in self._code_blocks or self._code_blocks[number].language != language:
            lexer = self._assets.lexer(language.lower()) if self._assets else None
            self._code_blocks[number] = CodeBlock(language, lexer)
        copy = styled("Copy", link=f"code.{place.within}{number}", icon="copy")
        yield place._replace(kind="code_head", spans=(styled(f"{language}\t"), copy))
        # Unchanged lines keep the same objects, which makes comparing them quick.
        lines: list[Spans] = self._code_blocks[number].lines(code.removesuffix("\n"))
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
            place._replace(kind="code", spans=line) for line in lines[same:]
        ]
        rows = self._code_parts[number]
        if max(map(len, code.split("\n"))) > _LONGEST_CODE_LINE:
            rows = [row for line in rows for row in _rows_of(line)]
        yield from rows


def _rows_of(line: Part) -> list[Part]:
    """Split a very long line of code, so that only its end is laid out again as it grows."""
    return pieces(line) if len(text_of(line.spans)) > _LONGEST_CODE_LINE else [line]


def _leading_fence(text: str) -> _Fence | None:
    """Return the fenced code block that `text` begins with, if it does."""
    opening = re.match(r"\n*(`{3,}(?=[^`\n]*\n)|~{3,})([^\n]*)\n", text)
    if opening is None or "\0" in text:
        return None
    closer = re.compile(rf"\n {{0,3}}{opening[1]}{opening[1][0]}*[ \t]*(\n|\Z)")
    if closing := closer.search(text, opening.end() - 1):
        code = text[opening.end() : closing.start() + 1]
        return _Fence(opening[2], code, closing.end() if closing[1] else 0)
    return _Fence(opening[2], text[opening.end() :], 0)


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
    if units and sum(map(len, lines[units[-1].line :])) > LOOKAHEAD:
        return len(units) - 1
    # Until its first line is whole, the last unit may yet turn out to belong to the one before.
    certain = len(lines) - 2
    # So may everything after a formula that has not ended, as far as a blank line.
    for number in range(len(lines) - 1, max(-1, len(lines) - _OPEN_FORMULA_LINES), -1):
        if number < len(lines) - 1 and not lines[number].strip():
            break
        if any(opener in lines[number] for opener in ("$$", "\\[", "\\begin{")):
            certain = min(certain, number)
    return max(0, sum(unit.line < certain for unit in units) - 1)


def _nested(place: Part, token: Token) -> Part:
    if token.tag == "blockquote":
        return place._replace(quotes=place.quotes + token.nesting)
    bullet = "" if "checked" in token.meta else "•"  # A task's text begins with its box.
    marker = (f"{token.info}." if token.info else bullet) if token.nesting > 0 else ""
    return place._replace(indent=place.indent + token.nesting, marker=marker)
