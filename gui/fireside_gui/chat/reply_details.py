"""How a reply was made: its model, settings, seed and timings."""

import functools
from collections.abc import Sequence

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFormLayout, QMenu, QWidget, QWidgetAction

from fireside.chats.records import Node
from fireside.formats.saved import format_of
from fireside.prompt import templates
from fireside.values import narration, wording
from fireside_gui.widgets.basic import Label, frame
from fireside_gui.widgets.picker import add_choice

_LONGEST_VALUE = 90


def model_name(node: Node) -> str:
    """Return the name of the model that wrote a reply, or nothing if the user did."""
    return _one_line(node.setup.get("model") or "")


def last_reply(answer: Sequence[Node]) -> Node:
    """Return the message whose details stand for an answer."""
    return next((each for each in reversed(answer) if each.role != "tool"), answer[-1])


def details(node: Node) -> dict[str, str]:
    """Return what is known about a reply, by label."""
    setup, outcome = node.setup, node.outcome
    if not setup:
        return {"Written by": "you"}
    named = format_of(setup)
    facts = {
        "Model": model_name(node),
        "Imported from": setup.get("imported_from"),
        "Server": setup.get("remote"),
        "Preset": setup.get("preset"),
        "Template": _template_title(setup.get("template", {}).get("name", "")),
        "System prompt": setup.get("system"),
        "Format": named.name if named else None,
        "Temperature": setup.get("sampling", {}).get("temperature"),
        "Reasoning": _reasoning(node),
    }
    if outcome:
        facts |= {
            "Seed": outcome.seed if outcome.seed >= 0 else None,
            "Prompt": f"{wording.count(outcome.prompt_tokens, 'token')}, "
            f"{outcome.reused_tokens:,} reused",
            "Reply": wording.count(outcome.generated_tokens, "token"),
            "Timings": narration.outcome(outcome),
        }
    return {label: _one_line(value) for label, value in facts.items() if value not in (None, "")}


def details_text(node: Node) -> str:
    """Return the details as lines of text."""
    return "\n".join(f"{label}: {value}" for label, value in details(node).items())


def show_details(node: Node, parent: QWidget, place: QPoint) -> None:
    """Pop the details up, with items that copy them."""
    menu, form = QMenu(parent), QFormLayout()
    form.setHorizontalSpacing(18)
    for label, value in details(node).items():
        form.addRow(Label(label, "quiet"), Label(value))
    table = QWidgetAction(menu)
    table.setDefaultWidget(frame(form))
    menu.addAction(table)
    menu.addSeparator()
    copies = {"Copy the details": details_text(node), "Copy the seed": details(node).get("Seed")}
    for title, text in copies.items():
        if text:
            add_choice(menu, title, functools.partial(QGuiApplication.clipboard().setText, text))
    menu.setAccessibleName("Details")
    menu.setAccessibleDescription(details_text(node))
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.popup(place)


def _template_title(name: str) -> str:
    return "Model’s own" if name == templates.OWN_NAME else templates.title_of(name)


def _reasoning(node: Node) -> str:
    effort, budget = node.setup.get("reasoning_effort"), node.setup.get("reasoning_budget")
    parts = ["off"] if node.setup.get("reasoning") is False else []
    parts += [f"effort {effort}"] if effort else []
    parts += [f"budget {wording.count(budget, 'token')}"] if isinstance(budget, int) else []
    return " · ".join(parts)


def _one_line(value: object) -> str:
    line = " ".join(str(value)[: 2 * _LONGEST_VALUE].split())
    return line if len(line) <= _LONGEST_VALUE else f"{line[:_LONGEST_VALUE]}…"
