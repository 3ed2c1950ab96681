"""Rendering stand-in conversations, to learn what a Jinja template puts around each part."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from fireside.prompt import sandbox
from fireside.prompt.message_shape import MessageShape
from fireside.values.cancel import Cancel
from fireside.values.errors import TemplateError
from fireside.values.messages import Message
from fireside.values.template import Markup

Variables = Mapping[str, object]
SYSTEM, QUESTION, THOUGHT, ANSWER, FOLLOW_UP = (f"probe{number}text" for number in range(5))
ASKED = Message("user", QUESTION)
ANSWERED = Message("assistant", ANSWER)
REASONED = Message("assistant", ANSWER, reasoning=THOUGHT)
CHAT = (ASKED, ANSWERED, Message("user", FOLLOW_UP))


@dataclass(frozen=True)
class Probe:
    """A template, ready to run. Equal probes give equal text, so findings can be cached by them."""

    source: str
    markup: Markup
    cancel: Cancel = field(compare=False)
    shape: MessageShape = field(default_factory=MessageShape)

    def render(self, messages: Sequence[Message], variables: Variables) -> str:
        """Return the prompt for a reply to `messages`, or raise the template's refusal."""
        now = datetime.now()
        functions = json.dumps(variables.get("tools", []), ensure_ascii=False)
        given = {
            "messages": list(map(self.shape.mapping, messages)),
            "add_generation_prompt": True,
            "bos_token": self.markup.bos,
            "eos_token": self.markup.eos,
            "date_string": now.strftime("%d %b %Y"),
            "datetime": now.strftime("%b %d %Y"),
            **({"functions": functions} if self.shape.needs_functions else {}),
        }
        return sandbox.render(self.source, {**given, **variables}, self.cancel)

    def sample(self, messages: Sequence[Message], variables: Variables | None = None) -> str:
        """Like `render`, but a refusal gives no text."""
        try:
            return self.render(messages, variables or {})
        except sandbox.LimitError:
            raise
        except TemplateError:
            return ""

    def reply_prompt(self, variables: Variables) -> str:
        """Return what stands between a question and the model's first token."""
        return _after_question(self.sample([ASKED], variables))

    def finished(self, reply: Message, variables: Variables) -> str:
        """Return all that follows a question, when `reply` ends the conversation."""
        whole = self.sample([ASKED, reply], {**variables, "add_generation_prompt": False})
        return _after_question(whole)


def _after_question(text: str) -> str:
    return text.rpartition(QUESTION)[2] if QUESTION in text else ""
