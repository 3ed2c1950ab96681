"""Qt's block, character and table formats for each kind of display part."""

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextFrameFormat,
    QTextOption,
    QTextTableFormat,
)

from fireside_gui.text.parts import Kind, Part
from fireside_gui.theme.colors import colors
from fireside_gui.theme.style import font

INDENT = 26
BUBBLE_PADDING_X, BUBBLE_PADDING_Y, CODE_PADDING = 15, 10, 12
CONTROLS: tuple[Kind, ...] = ("tools", "toggle", "footer", "divider", "code_head", "name", "gap")
_BUBBLE_SHARE = 0.8
_LINE_GAP = 5
_HEADING_GROWTH = {1: 7, 2: 4, 3: 2}
_SPACE_ABOVE: dict[Kind, int] = {
    "heading": 14,
    "code_head": 16,
    "table": 0,
    "tools": 10,
    "footer": 6,
    "divider": 14,
}
_Align = Qt.AlignmentFlag


class TextStyles:
    """The formats for one column width and zoom, in the present theme."""

    def __init__(self, width: float, zoom: int) -> None:
        self.width = width
        self.zoom = zoom
        self._characters: dict[object, QTextCharFormat] = {}

    def block(self, part: Part, before: Part | None, *, begins_message: bool) -> QTextBlockFormat:
        block = QTextBlockFormat()
        block.setLineHeight(_LINE_GAP, QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value)
        block.setTopMargin(_space_between(before, part, begins_message) if before else 0)
        block.setIndent(part.indent + part.quotes)
        tab = self.width - 1
        match part.kind:
            case "text" | "heading" if part.marker:
                block.setTextIndent(-INDENT + 4)
                block.setTabPositions([QTextOption.Tab(INDENT - 4, QTextOption.TabType.LeftTab)])
            case "bubble":
                block.setLeftMargin(self.width - self._bubble_width(part.sample) - BUBBLE_PADDING_X)
                block.setRightMargin(BUBBLE_PADDING_X)
            case "code" | "code_head":
                block.setLeftMargin(CODE_PADDING)
                block.setRightMargin(CODE_PADDING)
                tab -= 2 * CODE_PADDING + INDENT * block.indent()
            case "formula" | "divider":
                block.setAlignment(_Align.AlignHCenter)
            case "tools":
                block.setAlignment(_Align.AlignRight)
            case "reasoning":
                block.setLeftMargin(18)
            case "gap":
                block.setLineHeight(part.level, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
        if part.kind in ("footer", "code_head"):
            block.setTabPositions([QTextOption.Tab(tab, QTextOption.TabType.RightTab)])
        if part.kind in ("code", *CONTROLS):
            block.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        return block

    def characters(self, part: Part, styles: frozenset[str] = frozenset()) -> QTextCharFormat:
        key = (part.kind, part.level, bool(part.quotes), styles)
        if key not in self._characters:
            self._characters[key] = self._make_characters(part, styles)
        return self._characters[key]

    def table(self, part: Part) -> QTextTableFormat:
        table = QTextTableFormat()
        table.setBorderCollapse(True)
        table.setBorder(1)
        table.setBorderBrush(QColor(colors().line))
        table.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
        table.setCellPadding(7)
        table.setCellSpacing(0)
        table.setTopMargin(8)
        table.setLeftMargin(INDENT * (part.indent + part.quotes))
        return table

    def _make_characters(self, part: Part, styles: frozenset[str]) -> QTextCharFormat:
        is_small, is_code = (
            part.kind in CONTROLS or "small" in styles,
            part.kind == "code" or "code" in styles,
        )
        step = (
            -2 if is_small else -1 if is_code else 0 if part.kind in ("reasoning", "table") else 1
        )
        is_heading = part.kind == "heading"
        typeface = font(
            step + self.zoom + _HEADING_GROWTH.get(part.level, 0) * is_heading, fixed=is_code
        )
        typeface.setWeight(
            QFont.Weight.DemiBold if is_heading or "bold" in styles else QFont.Weight.Normal
        )
        typeface.setItalic("italic" in styles)
        typeface.setStrikeOut("struck" in styles)
        typeface.setUnderline("web" in styles)
        scheme, style = colors(), QTextCharFormat()
        usual = "quiet" if is_small or part.quotes or part.kind == "reasoning" else "text"
        color = next(
            (each for each in styles if hasattr(scheme, each)),
            "accent" if "web" in styles else usual,
        )
        style.setFont(typeface)
        style.setForeground(QColor(getattr(scheme, color)))
        if "code" in styles:
            style.setBackground(QColor(scheme.bubble))
        return style

    def _bubble_width(self, sample: str) -> float:
        widest = self.width * _BUBBLE_SHARE - 2 * BUBBLE_PADDING_X
        metrics = QFontMetricsF(font(1 + self.zoom))
        return (
            min(widest, max(map(metrics.horizontalAdvance, sample.split("\n"))) + 2)
            if sample
            else widest
        )


def _space_between(before: Part, part: Part, begins_message: bool) -> int:
    if before.kind == "gap":
        return 22
    if begins_message:
        return 22 if part.kind in ("bubble", "gap") else 6
    if before.kind == "name":
        return 2
    if part.kind == "code":
        return 14 if before.kind == "code_head" else 0
    if part.kind == before.kind and part.kind in ("bubble", "reasoning"):
        return 0
    usual = 2 if part.marker and before.indent else _SPACE_ABOVE.get(part.kind, 8)
    return usual + (CODE_PADDING if before.kind == "code" else 0)
