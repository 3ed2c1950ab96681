"""How likely a model found each token of a reply, and what else it might have written."""

from dataclasses import dataclass
from typing import Literal

from fireside.values.domains import Number
from fireside.values.options import Option

RemovedBy = Literal["", "sampler", "format"]
Section = Literal["answer", "reasoning", "markup"]
MOST_ALTERNATIVES = 20
LOGPROBS = Option(
    name="logprobs",
    default=None,
    domain=Number(0, MOST_ALTERNATIVES, whole=True),
    label="The number of likeliest tokens",
    summary="Report each token's log probability, with this many of the likeliest tokens.",
    unset="Off",
)


@dataclass(frozen=True)
class Alternative:
    """One of the likeliest tokens at a step. `removed_by` says if it could not have been chosen."""

    bytes: bytes
    logprob: float
    removed_by: RemovedBy = ""
    is_control: bool = False
    """Whether it is markup, such as the end of the turn, and `bytes` only its spelling."""
    is_end: bool = False
    """Whether it would have ended the turn."""

    @property
    def token(self) -> str:
        """Its text, with U+FFFD for a part of a character."""
        return self.bytes.decode(errors="replace")


@dataclass(frozen=True)
class Logprob:
    """A token of a reply, and its natural log probability before any sampler or mask.

    It comes after the `Piece` that holds the token's text. `span` counts characters of the reply's
    `text` or `reasoning`, as `section` says. Tokens that share a character overlap there.
    """

    bytes: bytes
    logprob: float
    top_logprobs: tuple[Alternative, ...]
    section: Section = "markup"
    """Markup is in neither text: a marker, the space around one, or a tool call."""
    span: range = range(0)

    @property
    def token(self) -> str:
        """Its text, with U+FFFD for a part of a character. A control token is spelled out."""
        return self.bytes.decode(errors="replace")
