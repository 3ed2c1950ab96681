"""A message as a list of parts, each of which is set in its own style."""

from typing import Literal, NamedTuple

from fireside.values import wording
from fireside_gui.state.chat import Item

Kind = Literal["bubble", "toggle", "reasoning", "answer", "footer", "divider"]


class Link(NamedTuple):
    action: str
    label: str
    icon: str = ""


class Part(NamedTuple):
    kind: Kind
    text: str = ""
    links: tuple[Link, ...] = ()


def parts_of(item: Item, *, is_unfolded: bool, is_writing: bool, is_last: bool) -> list[Part]:
    if item.role == "user":
        return [Part("bubble", item.text)]
    parts = []
    if item.reasoning:
        is_thinking = is_writing and not item.text
        label = (
            "Thinking…"
            if is_thinking
            else f"Thought for {wording.duration(item.reasoning_seconds)}"
        )
        chevron = "chevron-down" if is_unfolded else "chevron-right"
        parts.append(Part("toggle", links=(Link("fold", label, chevron),)))
        if is_unfolded:
            parts.append(Part("reasoning", item.reasoning.strip()))
    if answer := item.text.lstrip("\n").removeprefix(" ").rstrip():
        parts.append(Part("answer", answer))
    if not is_writing:
        links = [Link("copy", "Copy", "copy")] if answer else []
        links.append(
            Link("pin", "Pinned", "pinned") if item.is_pinned else Link("pin", "Pin", "pin")
        )
        if is_last and (not item.outcome or item.outcome.finish in wording.ENDINGS):
            links.append(Link("continue", "Continue"))
        outcome = wording.outcome(item.outcome) if item.outcome else wording.ENDINGS["cancelled"]
        parts.append(Part("footer", outcome, tuple(links)))
    return parts


def divider(dropped: int, has_pins: bool) -> Part:
    text = f"The model no longer sees the {wording.count(dropped, 'message')} above"
    return Part(
        "divider",
        f"{text}{', pins apart' if has_pins else ''} · ",
        (Link("enlarge", "Enlarge context"),),
    )
