"""Writing spans into the document."""

from PySide6.QtCore import QRectF, QSize, Qt, QUrl
from PySide6.QtGui import (
    QImage,
    QPainter,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextImageFormat,
)
from PySide6.QtSvg import QSvgRenderer

from fireside.chats.formulas import Formula
from fireside.chats.links import is_web_address
from fireside_gui.chat.document_layout import PICTURE_RISE
from fireside_gui.chat.lines import is_right_to_left
from fireside_gui.chat.text_styles import TextStyles
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import LINE_BREAK, Part, Span, Spans
from fireside_gui.theme.colors import colors
from fireside_gui.theme.icons import icon
from fireside_gui.widgets.inline_thumbnails import insert_thumbnail

SOURCE = QTextFormat.Property.UserProperty.value
"""The property of a picture or a direction mark that holds the text it stands for."""
LEFT_TO_RIGHT_MARK = "\u200e"
_ICON = 14
_LIT_ICONS = ("pinned", "confidence-on")
# Qt would begin a new block at each of these, and only a part's own blocks are laid out.
_WITHIN_A_BLOCK = str.maketrans("\n\r\u2029\ufdd0\ufdd1", 3 * LINE_BREAK + 2 * "\ufffd")


class SpanWriter:
    """Inserts styled text at a cursor. Icons and formulas go in as pictures."""

    def __init__(
        self, document: QTextDocument, styles: TextStyles, assets: Assets, pixel_ratio: float
    ) -> None:
        self._document = document
        self._styles = styles
        self._assets = assets
        self._pixel_ratio = pixel_ratio
        self._pictures: dict[object, str] = {}

    def write(self, cursor: QTextCursor, message: int, part: Part, spans: Spans) -> None:
        for span in spans:
            is_web = is_web_address(span.link)
            style = self._styles.characters(part, span.styles | {"web"} if is_web else span.styles)
            if span.link:
                style = QTextCharFormat(style)
                style.setAnchor(True)
                style.setAnchorHref(span.link if is_web else f"{span.link}:{message}")
            if span.thumbnail:
                width, height = span.thumbnail
                insert_thumbnail(cursor, QSize(min(width, int(self._styles.width)), height), style)
                continue
            if span.icon:
                self._write_icon(cursor, span.icon, style)
            text = span.text.translate(_WITHIN_A_BLOCK)
            if "code" in span.styles and is_right_to_left(cursor.block()):
                _write_left_to_right(cursor, text, style)
            elif not (span.latex and self._write_formula(cursor, part, span, style)):
                cursor.insertText(f" {text}" if span.icon and text else text, style)

    def _write_icon(self, cursor: QTextCursor, name: str, style: QTextCharFormat) -> None:
        side = _ICON + self._styles.zoom
        if name not in self._pictures:
            color = colors().accent if name in _LIT_ICONS else colors().quiet
            self._add_picture(name, icon(name, color).pixmap(2 * side).toImage())
        self._write_picture(cursor, name, QRectF(0, 0, side, side), style, "")

    def _write_formula(
        self, cursor: QTextCursor, part: Part, span: Span, style: QTextCharFormat
    ) -> bool:
        size, is_display = style.font().pixelSize(), part.kind == "formula"
        color = style.foreground().color().name()
        formula = self._assets.formula(span.latex, size + 2, color, is_display=is_display)
        if formula is None:
            return False
        # A picture is centred a little above the baseline, so pad it to be centred there.
        middle = size * PICTURE_RISE
        half = max(formula.ascent - middle, formula.descent + middle)
        scale = min(1, self._styles.width * 0.9 / formula.width)
        box = QRectF(0, 0, round(formula.width * scale) + 1, round(2 * half * scale) + 1)
        if formula not in self._pictures:
            self._add_picture(
                formula, self._draw(formula, box, half + middle - formula.ascent, scale)
            )
        self._write_picture(cursor, formula, box, style, span.text)
        return True

    def _draw(self, formula: Formula, box: QRectF, top: float, scale: float) -> QImage:
        image = QImage(
            (box.size() * self._pixel_ratio).toSize(), QImage.Format.Format_ARGB32_Premultiplied
        )
        image.fill(Qt.GlobalColor.transparent)
        with QPainter(image) as painter:
            painter.scale(scale * self._pixel_ratio, scale * self._pixel_ratio)
            bounds = QRectF(0, top, formula.width, formula.ascent + formula.descent)
            QSvgRenderer(formula.svg.encode()).render(painter, bounds)
        return image

    def _add_picture(self, key: object, image: QImage) -> None:
        self._pictures[key] = name = f"picture:{len(self._pictures)}"
        self._document.addResource(
            QTextDocument.ResourceType.ImageResource.value, QUrl(name), image
        )

    def _write_picture(
        self, cursor: QTextCursor, key: object, box: QRectF, style: QTextCharFormat, source: str
    ) -> None:
        picture = QTextImageFormat()
        picture.merge(style)
        picture.setName(self._pictures[key])
        picture.setWidth(box.width())
        picture.setHeight(box.height())
        picture.setProperty(SOURCE, source)
        cursor.insertImage(picture)


def _write_left_to_right(cursor: QTextCursor, text: str, style: QTextCharFormat) -> None:
    """Keep punctuation at the ends of code in place, or `f()` would read `()f`."""
    mark = QTextCharFormat(style)
    mark.setProperty(SOURCE, "")
    for each, its_style in ((LEFT_TO_RIGHT_MARK, mark), (text, style), (LEFT_TO_RIGHT_MARK, mark)):
        cursor.insertText(each, its_style)
