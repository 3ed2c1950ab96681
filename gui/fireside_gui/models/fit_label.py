"""Whether a model that could be downloaded would fit in memory."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fireside.sizing.estimate import fit
from fireside.values.wording import size
from fireside_gui.widgets.basic import Label, column, frame, tooltip

_VERDICTS = {
    "fits": ("Fits", "good"),
    "tight": ("Tight", "badge"),
    "too large": ("May not fit", "problem"),
}


def fit_label(need: int, free: int, *, is_rough: bool = False) -> QWidget:
    """Build the label that says whether a model fits in the free memory."""
    words, look = _VERDICTS[fit(need, free)]
    labels = Label(words, look), Label(f"{'about ' * is_rough}{size(need)} of memory", "hint")
    for each in labels:
        each.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    both = frame(column(*labels, spacing=2))
    both.setToolTip(tooltip(f"An estimate. {size(free)} would be free for it."))
    return both
