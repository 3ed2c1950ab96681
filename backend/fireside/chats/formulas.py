"""Drawing LaTeX as SVG outlines."""

import re
import threading
import warnings
from typing import NamedTuple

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
        import ziamath

        ziamath.config.svg2 = False  # Qt has no <symbol>.
        # Its converter knows `aligned` only under this name.
        source = re.sub(r"\\(begin|end)\{aligned\}", r"\\\1{align*}", latex)
        try:
            svg = ziamath.Latex(source, size=size, color=color, inline=not is_display).svg()
        except Exception:  # It raises all sorts on LaTeX that it does not know.
            return None
    box = re.search(r'viewBox="([^"]+)"', svg)
    _left, top, width, height = map(float, box[1].split()) if box else (0, 0, 0, 0)
    return Formula(svg, width, -top, height + top) if 0 < max(width, height) < 4000 else None
