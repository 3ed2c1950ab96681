"""How a model's reasoning is asked for, and the markers that set it apart from the answer."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fireside.values.domains import Choice, Number
from fireside.values.options import Option

EFFORTS = ("low", "medium", "high")
MAX_BUDGET = 10_000_000
EFFORT = Option(
    name="reasoning_effort",
    default=None,
    domain=Choice(EFFORTS),
    label="The reasoning effort",
    summary="How hard the model thinks, where its template has levels.",
    unset="The template's",
)
BUDGET = Option(
    name="reasoning_budget",
    default=None,
    domain=Number(0, MAX_BUDGET, whole=True),
    label="The reasoning budget",
    summary="After this many tokens of reasoning, the thought is closed and the answer follows.",
    unset="No limit",
    unset_number=-1,
)


@dataclass(frozen=True)
class ReasoningChoice:
    """What a user asks of the reasoning. `None` leaves a matter to the template and the model."""

    is_on: bool | None = None
    effort: str | None = None
    budget: int | None = None
    """The most tokens that a reply may reason for."""


@dataclass(frozen=True)
class ReasoningSupport:
    """Which choices make a difference to a model."""

    has_switch: bool = False
    efforts: Mapping[str, str] = field(default_factory=dict)
    """For each of `EFFORTS`, the level that is used. It is empty if there are no levels."""
    has_budget: bool = False

    def applied(self, choice: ReasoningChoice) -> ReasoningChoice:
        """Return what comes of a choice."""
        is_on = choice.is_on if self.has_switch else None
        if is_on is False:
            return ReasoningChoice(is_on)
        budget = choice.budget if self.has_budget else None
        return ReasoningChoice(is_on, self.efforts.get(choice.effort or ""), budget)


@dataclass(frozen=True)
class ReplyMarkers:
    """What a family of models writes around the parts of a reply, with its white space."""

    opening: str = ""
    """Comes before the thought. If only this is empty, every reply begins as a thought."""
    closing: str = ""
    """All between the thought and the answer. It is empty if the family does not reason."""
    answer: str = ""
    """Comes before an answer that has no thought."""
    ending: str = ""
    """Comes after the answer, before the end token."""
    other_closing: str = ""
    """Ends the thought too."""


_FINAL_CHANNEL = "<|channel|>final<|message|>"
# For templates that do not show their markers, and for remote servers that leave them in the text.
COMMON_MARKERS = (
    ReplyMarkers("<think>\n", "</think>\n\n"),
    ReplyMarkers("<thinking>\n", "</thinking>\n\n"),
    ReplyMarkers("[THINK]", "[/THINK]"),
    ReplyMarkers("◁think▷", "◁/think▷"),
    ReplyMarkers("<seed:think>", "</seed:think>"),
    ReplyMarkers("<mm:think>", "</mm:think>"),
    ReplyMarkers("<|START_THINKING|>", "<|END_THINKING|>"),
    ReplyMarkers("<|channel>thought\n", "<channel|>"),
    ReplyMarkers(
        "<|channel|>analysis<|message|>",
        f"<|end|><|start|>assistant{_FINAL_CHANNEL}",
        answer=_FINAL_CHANNEL,
    ),
)
# These could be ordinary text, so they count only if the prompt asks the model to write them.
REQUESTED_MARKERS = (
    ReplyMarkers("<think>", "</think><response>", ending="</response>"),
    ReplyMarkers(
        "Here are my reasoning steps:\n",
        "\n[BEGIN FINAL RESPONSE]\n",
        ending="[END FINAL RESPONSE]",
    ),
)
# A part of a marker that a vocabulary may have as one token.
TAG_PART = re.compile(r"<[^<>]+>|\[[^\[\]]+\]|◁[^▷]+▷")


def split_at_tags(text: str, specials: Iterable[str]) -> list[str]:
    """Return the text's parts. The odd ones are tags: control tokens, or shaped like them."""
    used = sorted((each for each in specials if each in text), key=len, reverse=True)
    return re.split(f"({'|'.join([*map(re.escape, used), TAG_PART.pattern])})", text)


def squeezed(text: str) -> str:
    """Return text without white space, which models and tokenizers vary within a marker."""
    return "".join(text.split())


def shared_start(first: str, second: str) -> str:
    """Return the text that both begin with."""
    same = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return first[: len(list(same))]


def after_prefix(text: str, prefix: str) -> str | None:
    """Return what follows `prefix` in `text`, white space apart, or `None` for no match."""
    at = 0
    for character in squeezed(prefix):
        while text[at : at + 1].isspace():
            at += 1
        if text[at : at + 1] != character:
            return None
        at += 1
    return text[at:].removeprefix(prefix[len(prefix.rstrip()) :])
