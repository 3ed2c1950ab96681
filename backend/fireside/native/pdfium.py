"""What pypdfium2 has no helper for: the places of all glyphs, form fields and annotations."""

import ctypes
import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pypdfium2
from pypdfium2 import raw

Box = tuple[float, float, float, float]
"""Left, bottom, right and top, in points. Up is positive."""

AnnotationKind = Literal["field", "choice", "typed", "struck", "comment"]
_KINDS: dict[int, AnnotationKind | None] = {
    raw.FPDF_ANNOT_WIDGET: "field",
    raw.FPDF_ANNOT_FREETEXT: "typed",
    raw.FPDF_ANNOT_STRIKEOUT: "struck",
    raw.FPDF_ANNOT_LINK: None,
    raw.FPDF_ANNOT_POPUP: None,  # It repeats the comment that it belongs to.
}


class Style(NamedTuple):
    size: float
    is_upright: bool


class Glyphs:
    """A page's characters in PDFium's order, turned so that most of them stand upright.

    `text`, `boxes`, `baselines` and `page_boxes`, which are not turned, have one index.
    """

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._text_page = page.get_textpage()
        self.close = self._text_page.close
        handle, indices = self._text_page.raw, range(self._text_page.count_chars())
        codes = (raw.FPDFText_GetUnicode(handle, index) for index in indices)
        self.text = "".join([chr(code) if code < 0x110000 else "\0" for code in codes])
        self._turns = self._most_common_turns()
        self.page_boxes: list[Box] = []
        self.baselines: list[float] = []
        found, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
        found_at, x_at, y_at = map(ctypes.byref, (found, x, y))
        height, sign = ((y, 1), (x, -1), (y, -1), (x, 1))[self._turns]
        for index in indices:
            raw.FPDFText_GetLooseCharBox(handle, index, found_at)
            raw.FPDFText_GetCharOrigin(handle, index, x_at, y_at)
            self.page_boxes.append((found.left, found.bottom, found.right, found.top))
            self.baselines.append(height.value * sign)
        self.boxes = list(map(self.turned, self.page_boxes)) if self._turns else self.page_boxes

    def style(self, index: int) -> Style:
        matrix = self._matrix(index)
        along, across = self._turned_point(matrix.a, matrix.b)
        scale = math.hypot(matrix.c, matrix.d)
        size = abs(raw.FPDFText_GetFontSize(self._text_page.raw, index)) * scale
        _, bottom, _, top = self.boxes[index]
        # A Type 3 font has a scale of its own, which PDFium leaves out of the size.
        if top - bottom > 1 and not 0.2 < size / (top - bottom) < 20:
            size = top - bottom
        return Style(max(size, 0.1), along > abs(across) * 5)

    def are_mostly_unmapped(self) -> bool:
        """Whether `text` is mostly the fonts' own codes, since they name no letters for them."""
        errors = [raw.FPDFText_HasUnicodeMapError(self._text_page.raw, it) for it in self._sample()]
        return errors.count(1) * 2 > len(errors)

    def turned(self, box: Box) -> Box:
        """Return a box of the page as it lies among `boxes`."""
        (x1, y1), (x2, y2) = self._turned_point(*box[:2]), self._turned_point(*box[2:])
        return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)

    def _turned_point(self, x: float, y: float) -> tuple[float, float]:
        return ((x, y), (y, -x), (-x, -y), (-y, x))[self._turns]

    def _most_common_turns(self) -> int:
        matrices = map(self._matrix, self._sample())
        turns = [round(math.atan2(each.b, each.a) / (math.pi / 2)) % 4 for each in matrices]
        return statistics.mode(turns) if turns else 0

    def _sample(self) -> list[int]:
        indices = range(0, len(self.text), len(self.text) // 20 + 1)
        return [index for index in indices if not self.text[index].isspace()]

    def _matrix(self, index: int) -> raw.FS_MATRIX:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._text_page.raw, index, matrix)
        return matrix


@dataclass(frozen=True)
class Annotation:
    kind: AnnotationKind
    """A choice is a check box or a radio button, and typed text is written onto the page."""
    box: Box
    text: str
    """The comment or the field's value. For a choice, it is empty unless that is ticked."""
    author: str = ""
    description: str = ""
    """What a field says of itself, in a tooltip."""
    name: str = ""
    marked: tuple[Box, ...] = ()
    """The stretches of text that it highlights, underlines or strikes out."""


def annotations(page: pypdfium2.PdfPage) -> Iterator[Annotation]:
    """Yield those that are shown. Form fields need `PdfDocument.init_forms` first."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if not (handle := raw.FPDFPage_GetAnnot(page, index)):
            continue
        with closing(_Handle(handle)) as annotation:
            kind = _KINDS.get(raw.FPDFAnnot_GetSubtype(handle), "comment")
            if kind is None or raw.FPDFAnnot_GetFlags(handle) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                continue
            if kind == "field":
                yield annotation.field(page.formenv)
            else:
                text, author = annotation.entry(b"Contents"), annotation.entry(b"T")
                yield Annotation(kind, annotation.box(), text, author, marked=annotation.marked())


class _Handle:
    def __init__(self, handle: raw.FPDF_ANNOTATION) -> None:
        self._handle = handle

    def close(self) -> None:
        raw.FPDFPage_CloseAnnot(self._handle)

    def entry(self, key: bytes) -> str:
        return _string(raw.FPDFAnnot_GetStringValue, self._handle, key)

    def box(self) -> Box:
        found = raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(self._handle, found)
        return found.left, found.bottom, found.right, found.top

    def marked(self) -> tuple[Box, ...]:
        boxes, quad = [], raw.FS_QUADPOINTSF()
        for index in range(raw.FPDFAnnot_CountAttachmentPoints(self._handle)):
            raw.FPDFAnnot_GetAttachmentPoints(self._handle, index, quad)
            xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
            boxes.append((min(xs), min(ys), max(xs), max(ys)))
        return tuple(boxes)

    def field(self, form: pypdfium2.PdfFormEnv | None) -> Annotation:
        if not form:  # Merging files often drops the list of fields, and leaves their widgets.
            is_choice = self.entry(b"FT") == "Btn"
            value = self.entry(b"AS").removeprefix("Off") if is_choice else self.entry(b"V")
            kind: AnnotationKind = "choice" if is_choice else "field"
            return Annotation(kind, self.box(), value, "", self.entry(b"TU"), self.entry(b"T"))
        field = (form, self._handle)
        match raw.FPDFAnnot_GetFormFieldType(*field):
            case raw.FPDF_FORMFIELD_CHECKBOX | raw.FPDF_FORMFIELD_RADIOBUTTON:
                kind, value = "choice", "x" if raw.FPDFAnnot_IsChecked(*field) else ""
            case raw.FPDF_FORMFIELD_PUSHBUTTON | raw.FPDF_FORMFIELD_SIGNATURE:
                kind, value = "field", ""
            case _:
                chosen = [
                    _string(raw.FPDFAnnot_GetOptionLabel, *field, index)
                    for index in range(raw.FPDFAnnot_GetOptionCount(*field))
                    if raw.FPDFAnnot_IsOptionSelected(*field, index)
                ]
                kind = "field"
                value = ", ".join(chosen) or _string(raw.FPDFAnnot_GetFormFieldValue, *field)
        description = _string(raw.FPDFAnnot_GetFormFieldAlternateName, *field)
        name = _string(raw.FPDFAnnot_GetFormFieldName, *field)
        return Annotation(kind, self.box(), value, "", description, name)


def _string(function: Callable[..., int], *arguments: object) -> str:
    """Call a function that first tells the size of a UTF-16 string, and then fills a buffer."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
