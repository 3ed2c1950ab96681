"""Drawing LaTeX as SVG outlines."""

import re
import threading
import warnings
from typing import NamedTuple

from fireside.chats.chemistry import without_mhchem

# What the typesetter does not know, in terms of what it does.
_SIMPLER = (
    (r"(\\begin\{align(?:ed)?at\*?\})\s*\{\d+\}", r"\1"),
    (r"\\(begin|end)\{(?:align(?:at|ed|edat)?|flalign|eqnarray)\*?\}", r"\\\1{align*}"),
    (r"\\begin\{(?:gather|gathered|multline)\*?\}", r"\\begin{array}{c}"),
    (r"\\end\{(?:gather|gathered|multline)\*?\}", r"\\end{array}"),
    (r"\\(begin|end)\{dcases\}", r"\\\1{cases}"),
    (r"\\(?:begin|end)\{(?:equation|displaymath)\*?\}", ""),
    (r"\\label\{[^{}]*\}|\\(?:nonumber|notag)\b", ""),
    (r"\\tag\*?\{([^{}]*)\}", r"\\qquad\\text{(\1)}"),
)
_lock = threading.Lock()  # The typesetter keeps its glyphs in shared caches.


class Formula(NamedTuple):
    """A drawn formula, with its size around the baseline in pixels."""

    svg: str
    width: float
    ascent: float
    descent: float


def draw_formula(latex: str, size: float, color: str, *, is_display: bool) -> Formula | None:
    """Draw LaTeX, or return `None` if it cannot be drawn; the caller then shows its source."""
    with _lock, warnings.catch_warnings(action="ignore"):
        from fireside.chats.formula_layout import svg_of  # Imported late, to speed up start-up.

        try:
            svg = svg_of(_simplified(latex), size, color, is_display=is_display)
        except Exception:  # It raises all sorts on LaTeX that it does not know.
            return None
    box = re.search(r'viewBox="([^"]+)"', svg)
    _left, top, width, height = map(float, box[1].split()) if box else (0, 0, 0, 0)
    return Formula(svg, width, -top, height + top) if 0 < max(width, height) < 4000 else None


def _simplified(latex: str) -> str:
    for pattern, replacement in _SIMPLER:
        latex = re.sub(pattern, replacement, latex)
    return without_mhchem(latex)
