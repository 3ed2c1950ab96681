"""Laying out a message for the `Typesetter`: its text and its controls, as display parts.

A display `Part` is a paragraph on the screen. It is unrelated to the `parts` of a `Message`.
"""

from typing import NamedTuple

from fireside.chats.records import Node
from fireside.formats.saved import format_of
from fireside.values import wording
from fireside_gui.chat import constrained_reply
from fireside_gui.text.assets import Assets
from fireside_gui.text.parts import Part, Span, plain_chunks, styled
from fireside_gui.text.reply import ReplyText

LONGEST_UNFOLDED = 3000
_GAP = styled("\u2003")
HINTS = {
    "copy": "Copy",
    "edit": "Edit",
    "again": "Regenerate",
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


class MessageLayout:
    """One message's display parts. `get` returns the same list until something changes."""

    def __init__(self, node: Node, assets: Assets) -> None:
        self.node = node
        self.reply = ReplyText(assets)
        self.lacks_assets = False
        self._assets = assets
        self._key: object = None
        self._parts: list[Part] = []

    def get(self, display: DisplayState) -> list[Part]:
        node = self.node
        key = (display, len(node.text), len(node.reasoning), node.pinned, node.outcome)
        if key != self._key:
            misses = self._assets.misses
            body = _user_message(node, display) if node.role == "user" else self._reply(display)
            self._key, self._parts = key, body + ([display.divider] if display.divider else [])
            self.lacks_assets |= misses != self._assets.misses
        return self._parts

    def _reply(self, display: DisplayState) -> list[Part]:
        node, parts = self.node, []
        if node.reasoning:
            is_thinking = display.is_writing and not node.text
            label = "Thinking…" if is_thinking else _thought(node)
            chevron = "chevron-down" if display.is_unfolded else "chevron-right"
            parts.append(Part("toggle", (styled(label, link="fold", icon=chevron),)))
            if display.is_unfolded:
                parts += [
                    Part("reasoning", (styled(each),))
                    for each in plain_chunks(node.reasoning.strip())
                ]
        if named := format_of(node.setup):
            parts += constrained_reply.body(node.text, named, self.reply)
            parts += [] if display.is_writing else [constrained_reply.validity(node, named)]
        else:
            parts += self.reply.parts(node.text.removeprefix(" "))
        if not display.is_writing:
            was_made_here = node.setup and "imported_from" not in node.setup
            was_cut = node.outcome.finish in wording.ENDINGS if node.outcome else was_made_here
            can_go_on = display.is_last and was_cut and "remote" not in node.setup
            more = (styled("Continue", link="continue"), _GAP) if can_go_on else ()
            tools = (*_tools(node, display, "copy", "again", "edit", "pin", "delete"), *more)
            parts.append(
                Part("footer", (*tools, styled("\t"), styled(_outcome(node), link="details")))
            )
        return parts


def divider(dropped: int, *, has_pins: bool) -> Part:
    """Return the line below the last message that was dropped from the context."""
    text = f"The model no longer sees the {wording.count(dropped, 'message')} above"
    lead = styled(f"{text}{', pins apart' if has_pins else ''} · ")
    return Part("divider", (lead, styled("Enlarge context", link="enlarge")))


def details(node: Node) -> str:
    """Return the tooltip of a reply: its model, template, settings and token counts."""
    if not node.setup:
        return "Written or changed by you."
    if app := node.setup.get("imported_from"):
        return f"{node.setup.get('model')} · imported from {app}"
    remote, template = node.setup.get("remote"), node.setup.get("template", {}).get("name")
    lines = [f"{node.setup.get('model')} · {f'at {remote}' if remote else f'template {template}'}"]
    if outcome := node.outcome:
        temperature = node.setup.get("sampling", {}).get("temperature")
        seed = f" · seed {outcome.seed}" if outcome.seed >= 0 else ""
        lines += [wording.outcome(outcome), f"Temperature {temperature}{seed}"]
        lines += filter(None, [_reasoning_settings(node)])
        lines.append(
            f"{outcome.prompt_tokens:,} tokens of prompt, {outcome.reused_tokens:,} reused · "
            f"{outcome.generated_tokens:,} generated"
        )
    return "\n".join(lines)


def _reasoning_settings(node: Node) -> str:
    effort, budget = node.setup.get("reasoning_effort"), node.setup.get("reasoning_budget")
    parts = ["off"] if node.setup.get("reasoning") is False else []
    parts += [f"effort {effort}"] if effort else []
    parts += [f"budget {wording.count(budget, 'token')}"] if isinstance(budget, int) else []
    return f"Reasoning {' · '.join(parts)}" if parts else ""


def _thought(node: Node) -> str:
    is_untimed = "imported_from" in node.setup and not node.reasoning_seconds
    return "Reasoning" if is_untimed else f"Thought for {wording.duration(node.reasoning_seconds)}"


def _outcome(node: Node) -> str:
    if node.outcome:  # An ending takes the place of the speed, to fit a narrow window.
        return wording.ENDINGS.get(node.outcome.finish) or wording.outcome(node.outcome)
    if app := node.setup.get("imported_from"):
        return f"From {app}"
    return "Interrupted" if node.setup else "Edited"


def _user_message(node: Node, display: DisplayState) -> list[Part]:
    is_long = len(node.text) > LONGEST_UNFOLDED
    text = (
        node.text[: LONGEST_UNFOLDED // 3] + "…"
        if is_long and not display.is_unfolded
        else node.text
    )
    files = [f"Attached: {each.name}" for each in node.message.documents]
    sample = "" if is_long or "\t" in text else "\n".join([*files, text])
    spans = [
        *(styled(each, "small") for each in files),
        *map(styled, plain_chunks(text) if text else ()),
    ]
    if is_long:
        label = "Show less" if display.is_unfolded else f"Show all {len(node.text):,} characters"
        spans.append(styled(label, "small", "accent", link="fold"))
    more = (
        (styled("Get a reply", link="again"), _GAP)
        if display.is_last and not display.is_writing
        else ()
    )
    tools = (*more, *_tools(node, display, "copy", "edit", "pin", "delete")[:-1])
    # Level 1 keeps the tools showing when the pointer is elsewhere.
    stays = int(bool(more) or display.versions > 1 or node.pinned)
    return [
        *(Part("bubble", (each,), sample=sample) for each in spans),
        Part("tools", tools, level=stays),
    ]


def _tools(node: Node, display: DisplayState, *actions: str) -> list[Span]:
    spans = []
    if display.versions > 1:
        back, forth = (
            styled("", link="previous", icon="chevron-left"),
            styled("", link="next", icon="chevron-right"),
        )
        spans += [back, styled(f" {display.version} / {display.versions} "), forth, _GAP]
    icons = {"delete": "trash", "pin": "pinned" if node.pinned else "pin"}
    for action in actions:
        spans += [styled("", link=action, icon=icons.get(action, action)), _GAP]
    return spans
