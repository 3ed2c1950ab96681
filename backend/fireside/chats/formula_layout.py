"""Laying out LaTeX with ziamath. Text that its font lacks is left to the fonts of the system."""

import html
import itertools
import re
import unicodedata
from typing import Any
from xml.etree import ElementTree

import ziamath
from ziafont.fonttypes import BBox
from ziamath.nodes.mnode import Mnode
from ziamath.tex import tex2mml
from ziamath.zmath import denamespace, loadedfonts

_TEXT = re.compile(r"(<mtext[^>]*>)(.*?)(?=</mtext>)", re.DOTALL)
# In ems. Which font will draw the text is not known here.
_NARROW, _ASCENT, _DESCENT = 0.6, 0.88, 0.2

ziamath.config.svg2 = False  # Qt has no <symbol>.


def svg_of(latex: str, size: float, color: str, *, is_display: bool) -> str:
    """Return the formula as SVG. Not for several threads at once."""
    # The converter leaves `<` and `&` in text unescaped.
    mathml = _TEXT.sub(
        lambda text: text[1] + html.escape(html.unescape(text[2])),
        tex2mml(latex, inline=not is_display),
    )
    root = denamespace(ElementTree.fromstring(mathml))
    root.set("mathcolor", color)
    for element in list(root.iter()):
        _set_apart_missing(element)
    return ziamath.Math(root, size=size).svg()


def _set_apart_missing(element: ElementTree.Element) -> None:
    text = element.text or ""
    if not any(map(_is_missing, text)):
        return
    # Words of a script that runs from the right must stay in one piece, to keep their order.
    if any(unicodedata.bidirectional(each) in ("R", "AL") for each in text):
        element.tag = _SystemText.mtag
        return
    element.tag, element.text = "mrow", None
    for is_missing, run in itertools.groupby(text, _is_missing):
        tag = _SystemText.mtag if is_missing else "mtext"
        ElementTree.SubElement(element, tag).text = "".join(run)


def _is_missing(character: str) -> bool:
    return not character.isspace() and not loadedfonts["default"].glyphindex(character)


def _ems(character: str) -> float:
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0
    return 1 if unicodedata.east_asian_width(character) in ("W", "F") else _NARROW


class _SystemText(Mnode, tag="msystemtext"):
    """Room in the layout, and an SVG `<text>` in the middle of it."""

    def __init__(self, element: ElementTree.Element, parent: Mnode, **options: Any) -> None:
        super().__init__(element, parent, **options)
        size, self._is_hidden = self.glyphsize, options.get("phantom", False)
        width = size * sum(map(_ems, element.text or ""))
        self.bbox = BBox(0, width, -size * _DESCENT, size * _ASCENT)

    def draw(self, x: float, y: float, svg: ElementTree.Element) -> tuple[float, float]:
        attributes = {
            "x": f"{x + self.bbox.xmax / 2:.2f}",
            "y": f"{y:.2f}",
            "text-anchor": "middle",
            "font-family": "serif",
            "font-size": f"{self.glyphsize:.2f}",
            "font-weight": "bold" if self.style.mathvariant.bold else "normal",
            "fill": "none" if self._is_hidden else str(self.style.mathcolor),
        }
        ElementTree.SubElement(svg, "text", attributes).text = self.element.text
        return x + self.bbox.xmax, y
