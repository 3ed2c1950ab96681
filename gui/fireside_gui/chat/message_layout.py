"""Laying out a message for the `Typesetter`: its text and its controls, as display parts.

A display `Part` is a paragraph on the screen. It is unrelated to the `parts` of a `Message`.
"""

from fireside.chats.records import Node
from fireside.values import narration, wording
from fireside_gui.chat.call_parts import open_call_parts, result_parts
from fireside_gui.chat.confidence.legend import key_part, legend_parts
from fireside_gui.chat.display_state import DisplayState
from fireside_gui.chat.message_body import MessageBody
from fireside_gui.chat.picture_parts import picture_parts
from fireside_gui.chat.sources import source_parts
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import Part, Span, styled

_GAP = styled("\u2003")
HINTS = {
    "copy": "Copy",
    "edit": "Edit",
    "again": "Regenerate",
    "with": "Regenerate with another model or preset",
    "compare": "Compare versions, models or presets",
    "file": "Open",
    "read-all": "Have the model work through the whole document, and reply again",
    "pin": "Pin: keep this turn in the model's view",
    "confidence": "Confidence: show or hide how sure the model was of each word",
    "score": "Have the loaded model read this reply, and say how likely it finds each word",
    "delete": "Delete",
    "rerun": "Run this call once more",
    "previous": "Previous version",
    "next": "Next version",
}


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
        key = (display, len(node.text), len(node.reasoning), node.message.parts, node.outcome)
        if key != self._key:
            misses = self._assets.misses
            if display.gap:
                body = [Part("gap", level=display.gap)]
            else:
                body = self._question(display) if node.role == "user" else self._answer(display)
            self._key, self._parts = key, body + ([display.divider] if display.divider else [])
            self.lacks_assets |= misses != self._assets.misses
        return self._parts

    def _question(self, display: DisplayState) -> list[Part]:
        node, is_unanswered = self.node, display.is_last and not display.is_writing
        more = (styled("Get a reply", link="again"), _GAP) if is_unanswered else ()
        tools = (*more, *_tools(display, "copy", "edit", "pin", "delete")[:-1])
        # Level 1 keeps the tools showing when the pointer is elsewhere.
        stays = int(is_unanswered or display.versions > 1 or node.pinned)
        bubble = self.body.bubble(is_unfolded=display.is_unfolded)
        return [*picture_parts(node.message), *bubble, Part("tools", tools, stays)]

    def _answer(self, display: DisplayState) -> list[Part]:
        """Return a reply or a result. Only the last message of an answer has a footer."""
        node, name = self.node, display.model
        parts = [Part("name", (styled(name, "bold", link="details"),))] if name else []
        if display.versions > 1 and not (display.is_last or display.ending):
            parts.append(Part("toggle", tuple(_stepper(display))))
        if node.role == "tool":
            parts += result_parts(node, display.calls, is_unfolded=display.is_unfolded)
            parts += picture_parts(node.message)
        else:
            # A reply that is growing must end the document: the caret is there, and text is added.
            parts += [key_part()] if display.is_shaded_live else []
            parts += self._reply(display)
            parts += legend_parts(display.provenance) if display.provenance else []
        parts += open_call_parts(node, display.calls)
        if display.sources:
            parts += source_parts(display.sources, can_read_all=display.can_read_all)
        if display.ending:
            parts.append(_footer(node, display.ending, display))
        return parts

    def _reply(self, display: DisplayState) -> list[Part]:
        node, parts = self.node, []
        if node.reasoning:
            is_thinking = display.is_writing and not (node.text or node.message.parts)
            label = "Thinking…" if is_thinking else _thought(node)
            chevron = "chevron-down" if display.is_unfolded else "chevron-right"
            parts.append(Part("toggle", (styled(label, link="fold", icon=chevron),)))
            parts += self.body.reasoning() if display.is_unfolded else []
        return parts + picture_parts(node.message) + self.body.answer(is_writing=display.is_writing)


def _footer(node: Node, reply: Node, display: DisplayState) -> Part:
    is_result, outcome = node.role == "tool", _outcome(reply)
    was_made_here = node.setup and "imported_from" not in node.setup
    was_cut = node.outcome.finish in narration.ENDINGS if node.outcome else was_made_here
    offers_more = display.can_continue and (is_result or was_cut)
    more = (styled("Continue", "accent" if is_result else "quiet", link="continue"), _GAP)
    if display.steps_at_limit:
        outcome = f"Paused after {display.steps_at_limit} steps"
    edit = () if is_result else ("edit",)
    tools = _tools(
        display, "copy", "again", "with", "compare", *edit, "confidence", "pin", "delete"
    )
    tools += more if offers_more else ()
    return Part("footer", (*tools, styled("\t"), styled(outcome, link="details")))


def _thought(node: Node) -> str:
    is_untimed = "imported_from" in node.setup and not node.reasoning_seconds
    return "Reasoning" if is_untimed else f"Thought for {wording.duration(node.reasoning_seconds)}"


def _outcome(node: Node) -> str:
    if node.outcome:  # An ending takes the place of the speed, to fit a narrow window.
        return narration.ENDINGS.get(node.outcome.finish) or narration.outcome(node.outcome)
    if app := node.setup.get("imported_from"):
        return f"From {app}"
    return "Interrupted" if node.setup else "Edited"


def _stepper(display: DisplayState) -> list[Span]:
    back = styled("", link="previous", icon="chevron-left")
    forth = styled("", link="next", icon="chevron-right")
    return [back, styled(f" {display.version} / {display.versions} "), forth, _GAP]


def _tools(display: DisplayState, *actions: str) -> list[Span]:
    spans = _stepper(display) if display.versions > 1 else []
    pin = "pinned" if display.is_pinned else "pin"
    icons = {"delete": "trash", "with": "chevron-down", "pin": pin}
    icons |= {"confidence": "confidence-on"} if display.shows_confidence else {}
    for action in actions:
        spans.append(styled("", link=action, icon=icons.get(action, action)))
        spans += [] if action == "again" else [_GAP]  # Its menu's arrow stands right beside it.
    return spans
