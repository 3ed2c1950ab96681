"""Everything that one turn is asked for, as plain data."""

from dataclasses import dataclass, field

from fireside.values.format import Constraint, Format, is_blank_grammar
from fireside.values.logprobs import LOGPROBS
from fireside.values.messages import Message
from fireside.values.overflow import Overflow
from fireside.values.reasoning import BUDGET, EFFORT, ReasoningChoice
from fireside.values.sampling import Sampling
from fireside.values.template import Template
from fireside.values.tools import Tool, ToolChoice, check_tools


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """A conversation to reply to, with every setting that bears on the reply."""

    messages: tuple[Message, ...]
    template: Template | None = None
    """`None` is the model's own."""
    system: str = ""
    stop: tuple[str, ...] = ()
    sampling: Sampling | None = None
    """`None` is what the model's file recommends."""
    overflow: Overflow = field(default_factory=Overflow)
    reasoning: bool | None = None
    """Sets the template's switch for reasoning, if it has one."""
    reasoning_effort: str | None = None
    reasoning_budget: int | None = None
    constraint: Format | Constraint | None = None
    triggers: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = field(default_factory=ToolChoice)
    is_plain_text: bool = False
    """Whether all of the reply is text, with no reasoning set apart."""
    chat: str = ""
    """Letters and digits that name the chat, so that its saved state can be deleted with it."""
    reuses_cache: bool = True
    """If not, the whole prompt is read anew, so that the reply does not depend on earlier ones."""
    logprobs: int | None = field(default=None, compare=False)
    """If set, each token is reported as a `Logprob`, with so many of the likeliest tokens."""
    group: str = field(default="", compare=False)
    """The same for the versions of one reply that are written at once, and share their prompt."""
    version: int = field(default=0, compare=False)
    """Its number in the group, from 0. It is added to a fixed seed, so that versions differ."""

    def __post_init__(self) -> None:
        check_tools(self.tools, self.tool_choice)
        if is_blank_grammar(self.constraint):
            object.__setattr__(self, "constraint", None)
        for option in (EFFORT, BUDGET, LOGPROBS):
            object.__setattr__(self, option.name, option.clean(getattr(self, option.name)))

    @property
    def reply_so_far(self) -> Message:
        """The reply that is continued, or an empty one."""
        shown = (each for each in reversed(self.messages) if each.role != "system")
        last = next(shown, None)
        return last if last and last.can_be_continued else Message("assistant", "")

    @property
    def callable_tools(self) -> tuple[Tool, ...]:
        return self.tool_choice.among(self.tools)

    @property
    def listed_tools(self) -> tuple[Tool, ...]:
        """Those in the prompt. A model that sees tools it may not call writes calls as text."""
        return () if self.tool_choice.mode == "none" else self.tools

    @property
    def reasoning_choice(self) -> ReasoningChoice:
        return ReasoningChoice(self.reasoning, self.reasoning_effort, self.reasoning_budget)
