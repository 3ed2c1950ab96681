"""Jinja templates, as models carry them."""

from collections.abc import Iterator, Sequence

from fireside.prompt import sandbox
from fireside.prompt.markers import TAG, implied_stops, leading_end_token
from fireside.prompt.turns import alternating, with_system_folded
from fireside.values.cancel import Cancel
from fireside.values.errors import TemplateError
from fireside.values.messages import Message
from fireside.values.reasoning import REASONING_SWITCHES
from fireside.values.template import Markup, Template

# Stand-in texts, to find out what a template puts around each role.
_SYSTEM, _QUESTION, _ANSWER, _FOLLOW_UP = (f"probe{number}text" for number in range(4))


class JinjaTemplate:
    """Renders a conversation, reshaped if the template refuses it as it is."""

    def __init__(
        self, template: Template, markup: Markup, cancel: Cancel, reasoning: bool | None
    ) -> None:
        self._switches = {} if reasoning is None else dict.fromkeys(REASONING_SWITCHES, reasoning)
        self._cancel = cancel
        self._source = template.text
        self._markup = markup
        turns = [
            Message("user", _QUESTION),
            Message("assistant", _ANSWER),
            Message("user", _FOLLOW_UP),
        ]
        self._chat_sample = self._probe(turns)
        self._system_sample = self._probe([Message("system", _SYSTEM), turns[0]])
        self.sends_messages = not self._chat_sample or _FOLLOW_UP in self._chat_sample

    def stops(self) -> list[str]:
        between, found, _ = self._chat_sample.rpartition(_ANSWER)[2].partition(_FOLLOW_UP)
        if not found:
            return []
        before_user = between.lstrip().removeprefix(leading_end_token(between, self._markup))
        return implied_stops(before_user, between, self._markup)

    def render(self, system: str, messages: Sequence[Message]) -> str:
        """Return the prompt up to where the next reply begins."""
        refusals = []
        for shape in self._shapes(self._unwrap(system), messages):
            try:
                return self._run(shape)
            except sandbox.LimitError:
                raise
            except TemplateError as refusal:
                refusals.append(refusal)
        raise refusals[-1]

    def _shapes(self, system: str, messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
        """Yield the conversation as it is, then in the forms that stricter templates accept."""
        for turns in (messages, alternating(messages)):
            # Some templates accept a system role and then leave it out.
            if system and _SYSTEM in self._system_sample:
                yield [Message("system", system), *turns]
            else:
                yield with_system_folded(system, turns) if system else turns

    def _unwrap(self, system: str) -> str:
        """Take off the markup that the template would put on a second time."""
        head, found, tail = self._system_sample.partition(_SYSTEM)
        if not found:
            return system
        first_line, text = head.strip().partition("\n")[0], system.strip()
        for opening in (first_line, first_line.removeprefix(self._markup.bos)):
            if opening.startswith(("<", "[", "#")) and text.startswith(opening):
                closing = TAG.match(tail.lstrip())
                return (
                    text.removeprefix(opening).removesuffix(closing[0] if closing else "").strip()
                )
        return system

    def _probe(self, messages: Sequence[Message]) -> str:
        try:
            return self._run(messages)
        except sandbox.LimitError:
            raise
        except TemplateError:
            return ""

    def _run(self, messages: Sequence[Message]) -> str:
        variables: dict[str, object] = {
            "messages": list(map(_as_mapping, messages)),
            "add_generation_prompt": True,
            "bos_token": self._markup.bos,
            "eos_token": self._markup.eos,
        }
        return sandbox.render(self._source, variables | self._switches, self._cancel)


def _as_mapping(message: Message) -> dict[str, str]:
    """Return a message as Hugging Face's templates expect it."""
    mapping = {"role": message.role, "content": message.full_text}
    if message.reasoning:  # Templates know it under either name.
        mapping |= {"reasoning_content": message.reasoning, "thinking": message.reasoning}
    return mapping
