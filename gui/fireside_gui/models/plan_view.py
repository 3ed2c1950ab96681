"""A load plan as the window shows it: in two short lines, or in whole sentences."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fireside.values.plan import LoadPlan
from fireside.values.wording import size
from fireside_gui.widgets.basic import Label, column, frame, tooltip

_NOTE_WIDTH = 360


def plan_label(plan: LoadPlan) -> QWidget:
    """Build the label of a model's card, which says whether and where it fits."""
    words, look = _verdict(plan)
    detail = f"{size(plan.need)} of memory · up to {plan.longest_context:,} tokens"
    labels = Label(words, look), Label(detail, "hint")
    for each in labels:
        each.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    both = frame(column(*labels, spacing=2))
    both.setToolTip(tooltip(plan_text(plan)))
    return both


def plan_note(plan: LoadPlan) -> QWidget:
    """Build a paragraph for a menu: how the model runs, and what would make it better."""
    summary, advice = Label(wrap=True), Label(look="hint", wrap=True)
    note = frame(column(summary, advice, spacing=6, margins=(30, 6, 16, 6)))
    summary.say(" ".join(plan.summary))
    advice.say(" ".join(plan.advice))
    note.setFixedWidth(_NOTE_WIDTH)
    note.setFixedHeight(note.heightForWidth(_NOTE_WIDTH))
    return note


def plan_text(plan: LoadPlan) -> str:
    return "\n".join((*plan.summary, *plan.advice))


def _verdict(plan: LoadPlan) -> tuple[str, str]:
    if plan.fit == "too large":
        return "May not fit", "problem"
    if plan.fit == "tight":
        return "Tight", "badge"
    if not plan.placement.gpus:
        return "Fits", "good"
    if plan.is_split:
        return "Fits GPU + RAM", "good"
    limit = f" up to {plan.context:,} tokens" if plan.context < plan.longest_context else ""
    return f"Fits the GPU{limit}", "good"
