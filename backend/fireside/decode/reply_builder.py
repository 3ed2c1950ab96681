"""Assembling the `Reply` that ends a turn, whether a local or a remote model wrote it."""

import logging
from dataclasses import dataclass, field

from fireside.decode.reader import ReplyReader
from fireside.decode.timer import TokenTimer
from fireside.values.events import Finish, Reply
from fireside.values.tools import CutCall, ToolCall

_log = logging.getLogger(__name__)
_LOG_LINE = (
    "turn: prompt=%(prompt_tokens)d reused=%(reused_tokens)d generated=%(generated_tokens)d "
    "dropped_messages=%(dropped_messages)d first_token=%(first_token_seconds).3fs "
    "speed=%(tokens_per_second).1f/s finish=%(finish)s"
)


@dataclass
class ReplyBuilder:
    """The facts about a reply, filled in as the turn comes to know them."""

    is_constrained: bool
    seed: int
    gpu: bool = False
    timer: TokenTimer = field(default_factory=TokenTimer)
    reader: ReplyReader | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    cut_calls: tuple[CutCall, ...] = ()
    prompt_tokens: int = 0
    reused_tokens: int = 0
    dropped_messages: int = 0
    problem: str = "It was cut short."
    """Why a constrained reply is not valid. A turn replaces this once the reply has ended."""

    def build(self, finish: Finish) -> Reply:
        """Return the reply, and log its figures. The log never holds a chat's text."""
        reply = Reply(
            text=self.reader.text if self.reader else "",
            reasoning=self.reader.reasoning if self.reader else "",
            finish=finish,
            prompt_tokens=self.prompt_tokens,
            reused_tokens=self.reused_tokens,
            generated_tokens=self.timer.tokens,
            dropped_messages=self.dropped_messages,
            first_token_seconds=self.timer.first_token_seconds,
            tokens_per_second=self.timer.tokens_per_second,
            seed=self.seed,
            gpu=self.gpu,
            valid=not self.problem if self.is_constrained else None,
            problem=self.problem if self.is_constrained else "",
            tool_calls=self.tool_calls,
            cut_calls=self.cut_calls,
        )
        _log.info("%s", _LOG_LINE % vars(reply))
        return reply
