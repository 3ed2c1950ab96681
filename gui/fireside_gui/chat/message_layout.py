"""Laying out a message for the `Typesetter`: its text and its controls, as display parts.

A display `Part` is a paragraph on the screen. It is unrelated to the `parts` of a `Message`.
"""

from typing import NamedTuple

from fireside.chats.records import Node
from fireside.values import narration, wording
from fireside.values.sources import Sources
from fireside_gui.chat.message_body import MessageBody
from fireside_gui.chat.reply_details import model_name
from fireside_gui.chat.sources import source_parts
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import Part, Span, styled

_GAP = styled("\u2003")
HINTS = {
    "copy": "Copy",
    "edit": "Edit",
    "again": "Regenerate",
    "with": "Regenerate with another model or preset",
    "file": "Open",
    "read-all": "Have the model work through the whole document, and reply again",
    "pin": "Pin: keep this turn in the model's view",
    "delete": "Delete",
    "previous": "Previous version",
    "next": "Next version",
}


class DisplayState(NamedTuple):
    """All that decides how a message shows, besides its text."""

    version: int
    versions: int
    is_unfolded: bool
    is_writing: bool
    is_last: bool
    divider: Part | None
    gap: int
    """The height to leave for an editor, in place of the message."""
    sources: Sources | None = None
    """For a reply: what was found for the question."""
    can_read_all: bool = False
    can_continue: bool = True


class MessageLayout:
    """One message's display parts. `get` returns the same list until something changes."""

    def __init__(self, node: Node, assets: Assets) -> None:
        self.node = node
        self.body = MessageBody(node, assets)
        self.lacks_assets = False
        self._assets = assets
        self._key: object = None
        self._parts: list[Part] = []

    def get(self, display: DisplayState) -> list[Part]:
        node = self.node
        key = (display, len(node.text), len(node.reasoning), node.pinned, node.outcome)
        if key != self._key:
            misses = self._assets.misses
            if display.gap:
                body = [Part("gap", level=display.gap)]
            else:
                body = self._question(display) if node.role == "user" else self._reply(display)
            self._key, self._parts = key, body + ([display.divider] if display.divider else [])
            self.lacks_assets |= misses != self._assets.misses
        return self._parts

    def _question(self, display: DisplayState) -> list[Part]:
        node, is_unanswered = self.node, display.is_last and not display.is_writing
        more = (styled("Get a reply", link="again"), _GAP) if is_unanswered else ()
        tools = (*more, *_tools(node, display, "copy", "edit", "pin", "delete")[:-1])
        # Level 1 keeps the tools showing when the pointer is elsewhere.
        stays = int(is_unanswered or display.versions > 1 or node.pinned)
        return [*self.body.bubble(is_unfolded=display.is_unfolded), Part("tools", tools, stays)]

    def _reply(self, display: DisplayState) -> list[Part]:
        node, name = self.node, model_name(self.node)
        parts = [Part("name", (styled(name, "bold", link="details"),))] if name else []
        if node.reasoning:
            is_thinking = display.is_writing and not node.text
            label = "Thinking…" if is_thinking else _thought(node)
            chevron = "chevron-down" if display.is_unfolded else "chevron-right"
            parts.append(Part("toggle", (styled(label, link="fold", icon=chevron),)))
            parts += self.body.reasoning() if display.is_unfolded else []
        parts += self.body.answer(is_writing=display.is_writing)
        if not display.is_writing:
            if display.sources:
                parts += source_parts(display.sources, can_read_all=display.can_read_all)
            was_made_here = node.setup and "imported_from" not in node.setup
            was_cut = node.outcome.finish in narration.ENDINGS if node.outcome else was_made_here
            can_go_on = display.is_last and was_cut and display.can_continue
            more = (styled("Continue", link="continue"), _GAP) if can_go_on else ()
            tools = (
                *_tools(node, display, "copy", "again", "with", "edit", "pin", "delete"),
                *more,
            )
            parts.append(
                Part("footer", (*tools, styled("\t"), styled(_outcome(node), link="details")))
            )
        return parts


def divider(dropped: int, *, has_pins: bool) -> Part:
    """Return the line below the last message that was dropped from the context."""
    text = f"The model no longer sees the {wording.count(dropped, 'message')} above"
    lead = styled(f"{text}{', pins apart' if has_pins else ''} · ")
    return Part("divider", (lead, styled("Enlarge context", link="enlarge")))


def _thought(node: Node) -> str:
    is_untimed = "imported_from" in node.setup and not node.reasoning_seconds
    return "Reasoning" if is_untimed else f"Thought for {wording.duration(node.reasoning_seconds)}"


def _outcome(node: Node) -> str:
    if node.outcome:  # An ending takes the place of the speed, to fit a narrow window.
        return narration.ENDINGS.get(node.outcome.finish) or narration.outcome(node.outcome)
    if app := node.setup.get("imported_from"):
        return f"From {app}"
    return "Interrupted" if node.setup else "Edited"


def _tools(node: Node, display: DisplayState, *actions: str) -> list[Span]:
    spans = []
    if display.versions > 1:
        back, forth = (
            styled("", link="previous", icon="chevron-left"),
            styled("", link="next", icon="chevron-right"),
        )
        spans += [back, styled(f" {display.version} / {display.versions} "), forth, _GAP]
    icons = {"delete": "trash", "with": "chevron-down", "pin": "pinned" if node.pinned else "pin"}
    for action in actions:
        spans.append(styled("", link=action, icon=icons.get(action, action)))
        spans += [] if action == "again" else [_GAP]  # Its menu's arrow stands right beside it.
    return spans
