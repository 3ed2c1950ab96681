"""The fonts, colours, margins and spacing of each kind of display part."""

from PySide6.QtGui import QColor, QFont, QFontMetricsF, QTextCharFormat

from fireside_gui.text.parts import CONTROLS, HEADS, Kind, Part, text_of
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font

INDENT, REASONING_INDENT = 26, 18
BUBBLE_PADDING_X, BUBBLE_PADDING_Y = 15, 10
CARD_PADDING = 12
"""Between the side of a code block's or a table's card and its text."""
HEAD_PADDING, CELL_PADDING, CARD_FOOT = 7, 7, 12
LINE_GAP = 5
IN_A_CARD: tuple[Kind, ...] = ("code", "row", *HEADS)
_BUBBLE_SHARE = 0.8
_HEADING_GROWTH = {1: 7, 2: 4, 3: 2}
_SPACE_ABOVE: dict[Kind, int] = {
    "heading": 14,
    "code_head": 16,
    "table_head": 16,
    "tools": 10,
    "footer": 6,
    "divider": 14,
    "bubble": 0,
    "caption": 0,
}
TOP_MARGIN = 34


class TextStyles:
    """The formats for one column width and zoom, in the present theme."""

    def __init__(self, width: float, zoom: int, top_margin: int = TOP_MARGIN) -> None:
        self.width, self.top_margin = width, top_margin
        self.zoom = zoom
        self._characters: dict[object, QTextCharFormat] = {}
        self._last_bubble = ("", self._bubble_width(""))

    def margins(self, part: Part, *, is_right_to_left: bool) -> tuple[float, float]:
        """Return the room to the left and to the right of a part's text, in the column."""
        padding = CARD_PADDING if part.kind in IN_A_CARD or part.within == "call" else 0
        if part.within == "bubble":
            if self._last_bubble[0] != part.sample:
                self._last_bubble = part.sample, self._bubble_width(part.sample)
            left = self.width - self._last_bubble[1] - BUBBLE_PADDING_X
            return left + padding, BUBBLE_PADDING_X + padding
        left = padding + (REASONING_INDENT if part.within == "reasoning" else 0)
        indent = min(INDENT * (part.indent + part.quotes), self.width * 0.6)
        return (left, padding + indent) if is_right_to_left else (left + indent, padding)

    def characters(self, part: Part, styles: frozenset[str] = frozenset()) -> QTextCharFormat:
        key = (part.kind, part.level, bool(part.quotes), part.within, styles)
        if key not in self._characters:
            self._characters[key] = self._make_characters(part, styles)
        return self._characters[key]

    def _make_characters(self, part: Part, styles: frozenset[str]) -> QTextCharFormat:
        is_small, is_code = (
            part.kind in CONTROLS or "small" in styles,
            part.kind in ("code", "literal") or "code" in styles,
        )
        is_reasoning, is_heading = part.within == "reasoning", part.kind == "heading"
        is_minor = is_reasoning or part.cells or part.kind == "call"
        step = -2 if is_small else -1 if is_code else 0 if is_minor else 1
        is_bold = is_heading or "bold" in styles or bool(part.cells and part.level)
        typeface = font(
            step
            + self.zoom
            + _HEADING_GROWTH.get(part.level, 0) * (is_heading and not is_reasoning),
            fixed=is_code,
        )
        typeface.setWeight(QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
        typeface.setItalic("italic" in styles)
        typeface.setStrikeOut("struck" in styles)
        typeface.setUnderline("web" in styles)
        scheme, style = colors(), QTextCharFormat()
        usual = "quiet" if is_small or part.quotes or is_reasoning else "text"
        color = next(
            (each for each in styles if hasattr(scheme, each)),
            "accent" if "web" in styles else usual,
        )
        style.setFont(typeface)
        style.setForeground(QColor(getattr(scheme, color)))
        if "raised" in styles:
            style.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignSuperScript)
        if "code" in styles:
            style.setBackground(QColor(scheme.page if part.within == "bubble" else scheme.bubble))
        return style

    def _bubble_width(self, sample: str) -> float:
        widest = self.width * _BUBBLE_SHARE - 2 * BUBBLE_PADDING_X
        if not sample:
            return widest
        usual, code = map(QFontMetricsF, (font(1 + self.zoom), font(self.zoom - 1, fixed=True)))

        def width(line: str) -> float:
            stretches = enumerate(line.split("`"))
            with_code = sum(
                (code if at % 2 else usual).horizontalAdvance(it) for at, it in stretches
            )
            is_plain = line.count("`") % 2 or "``" in line
            return max(with_code, usual.horizontalAdvance(line) if is_plain else 0)

        return min(widest, max(map(width, sample.split("\n"))) + 2)


def space_between(before: Part, part: Part, *, begins_message: bool) -> int:
    """Return the room above a part, besides the gap that follows every line."""
    opens_call = part.kind == "call" and part.within == "call"
    closes_call = before.within == "call" and (opens_call or part.within != "call")
    if opens_call or closes_call:
        return 4 + CARD_PADDING * (opens_call + (closes_call or before.kind in IN_A_CARD))
    if part.kind == "literal":
        return 2 if before.kind == "call" and part.within == "call" else 0
    if before.kind == "gap":
        return 22
    if begins_message:
        is_question = part.within in ("bubble", "question") or part.kind == "gap"
        return (22 if is_question else 6) + (10 if part.kind in HEADS else 0)
    if before.within == "question" and part.kind != "caption":
        return BUBBLE_PADDING_Y + 3 + HEAD_PADDING * (part.kind in HEADS) if part.within else 0
    if part.kind == "row":
        return CELL_PADDING + (HEAD_PADDING if part.level else CELL_PADDING) - LINE_GAP
    if part.kind == "code":
        return 12 if before.kind == "code_head" else 0
    if before.kind in ("sources", "legend"):
        return 2 if part.kind == before.kind else 8
    if before.kind == "name" and part.kind not in HEADS:
        return 2
    usual = (
        2 if part.indent and before.indent and _is_item(part) else _SPACE_ABOVE.get(part.kind, 8)
    )
    return usual + (CARD_FOOT + 3 if before.kind in IN_A_CARD else 0)


def _is_item(part: Part) -> bool:
    return bool(part.marker) or text_of(part.spans[:1]).startswith(("☐", "☑"))
