"""Working out how each message of a branch is to show."""

import itertools
from typing import NamedTuple

from fireside.chats.records import Node
from fireside.values import wording
from fireside.values.sources import Sources
from fireside.values.tools import ToolCall
from fireside_gui.chat.call_parts import CallDisplay
from fireside_gui.chat.reply_details import last_reply, model_name
from fireside_gui.state.answers import calls_at
from fireside_gui.state.chat import Chat
from fireside_gui.state.confidence import Provenance
from fireside_gui.text.parts import Part, styled


class DisplayState(NamedTuple):
    """All that decides how a message shows, besides its text."""

    is_unfolded: bool
    is_writing: bool
    calls: CallDisplay
    version: int = 1
    versions: int = 1
    is_last: bool = False
    divider: Part | None = None
    gap: int = 0
    """The height to leave for an editor, in place of the message."""
    is_pinned: bool = False
    model: str = ""
    """The name to put above it. An answer of several steps names its model once."""
    ending: Node | None = None
    """For the end of an answer that is at rest: the last reply, of which its footer tells."""
    sources: Sources | None = None
    """For an answer: what was found for the question."""
    can_read_all: bool = False
    can_continue: bool = False
    steps_at_limit: int = 0
    provenance: Provenance | None = None
    """For a reply at rest that shows its confidence."""
    is_shaded_live: bool = False
    """Whether it is shaded while it is being written."""
    shows_confidence: bool = False
    """Whether any reply of its answer does."""


class AnswerDisplay:
    """Knows what the messages of one answer share, which is too slow to work out for each."""

    def __init__(self, chat: Chat, member: Node) -> None:
        self._chat, self._nodes = chat, chat.branch.answer_of(member)
        self.end = self._nodes[-1]
        self._stepped = chat.branch.last_with_versions(self.end)
        self._is_pinned = any(each.pinned for each in self._nodes)
        self._shows_confidence = any(map(chat.confidence.shows, self._nodes))
        names = [(each.id, model_name(each)) for each in self._nodes if each.role == "assistant"]
        self._names = dict(next(same) for _, same in itertools.groupby(names, lambda it: it[1]))

    def state(self, node: Node, *, is_unfolded: bool, gap: int, decision: int) -> DisplayState:
        """Return how one of its messages shows now. `decision` is the height of the buttons."""
        chat, branch = self._chat, self._chat.branch
        is_end, is_last = node is self.end, node is branch.nodes[-1]
        is_writing = is_last and chat.run is not None
        is_under_way = is_writing or (is_last and chat.calls.running)
        has_footer = is_end and node.role != "user" and not is_under_way
        # The footer steps through the last versions in the answer. Any earlier ones show in place.
        stepped = self._stepped if is_end else node
        versions = branch.siblings(stepped) if is_end or node is not self._stepped else [node.id]
        has_legend = chat.confidence.shows(node) and not is_writing
        return DisplayState(
            version=versions.index(stepped.id) + 1,
            versions=len(versions),
            is_unfolded=is_unfolded,
            is_writing=is_writing,
            is_last=is_last,
            divider=_divider(chat, node),
            gap=gap,
            is_pinned=self._is_pinned,
            model=self._names.get(node.id, ""),
            ending=last_reply(self._nodes) if has_footer else None,
            sources=(sources := branch.sources_of(node) if has_footer else None),
            can_read_all=bool(sources) and chat.can_read_all(node),
            can_continue=is_last and has_footer and not chat.why_not_continued(node),
            calls=_calls(chat, node, decision),
            steps_at_limit=chat.calls.steps_at_limit if is_last and node.role == "tool" else 0,
            provenance=chat.confidence.provenance(node) if has_legend else None,
            is_shaded_live=is_writing and chat.confidence.of(node) is not None,
            shows_confidence=self._shows_confidence,
        )


def _calls(chat: Chat, node: Node, decision_height: int) -> CallDisplay:
    if not (node.role == "tool" or (node.role == "assistant" and node.message.parts)):
        return CallDisplay()
    nodes, calls, result = chat.branch.nodes, chat.calls, node.message.result
    found = (calls.toolbox.find(ToolCall("", each.name, {})) for each in node.message.cut_calls)
    display = CallDisplay(
        calls_at(nodes, chat.branch.place(node.id)),
        is_repeatable=bool(result and result.status == "unfinished" and node in calls.repeatable),
        servers=tuple(tool.server if tool else "" for tool in found),
    )
    if calls.running and calls.running.result is node:
        return display._replace(state="running")
    if node is not nodes[-1]:
        return display
    if calls.asked:
        # A call that was saved without a server must show the one that it would go to.
        named = display.calls._replace(unanswered=calls.toolbox.labelled(calls.waiting))
        return display._replace(
            calls=named, state="asking", caution=calls.caution, decision_height=decision_height
        )
    return display._replace(state="writing" if chat.run else "waiting")


def _divider(chat: Chat, node: Node) -> Part | None:
    """Return the line below the last message that was dropped from the context."""
    if not chat.dropped or node.id != chat.dropped[-1]:
        return None
    text = f"The model no longer sees the {wording.count(len(chat.dropped), 'message')} above"
    has_pins = len(chat.dropped) <= chat.branch.place(node.id)
    lead = styled(f"{text}{', pins apart' if has_pins else ''} · ")
    return Part("divider", (lead, styled("Enlarge context", link="enlarge")))
