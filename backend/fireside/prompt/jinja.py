"""Jinja templates, as models carry them."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fireside.prompt import sandbox
from fireside.prompt.markers import TAG, implied_stops, leading_end_token
from fireside.prompt.message_shape import MessageShape
from fireside.prompt.probe import ANSWER, ASKED, CHAT, FOLLOW_UP, REASONED, SYSTEM, THOUGHT, Probe
from fireside.prompt.reasoning_variables import SWITCHED_ON, find_variables
from fireside.prompt.reply_markers import learn_markers
from fireside.prompt.tool_support import ToolSupport, learn_tool_support
from fireside.prompt.turns import alternating, with_system_folded
from fireside.values.cancel import Cancel
from fireside.values.errors import TemplateError
from fireside.values.messages import Message
from fireside.values.reasoning import ReasoningChoice
from fireside.values.template import Markup, Template

_CODE = r"([a-z]{2,3}(?:[-_]\w+)*)"
_LANGUAGES = re.compile(rf"\s*{_CODE} to {_CODE}\s*")
_NAME_LANGUAGES = (
    "This template translates. Give the two language codes as the system prompt, as in: de to en"
)


class JinjaTemplate:
    """Renders a conversation, reshaped if the template refuses it as it is."""

    def __init__(
        self, template: Template, markup: Markup, cancel: Cancel, reasoning: ReasoningChoice
    ) -> None:
        self._markup, self._reasoning = markup, reasoning
        probe = Probe(template.text, markup, cancel)
        probe = self._probe = replace(probe, shape=find_shape(probe))
        self.controls = find_variables(probe)
        self.markers = learn_markers(probe, reasoning)
        self._variables = self.controls.for_choice(reasoning)
        self._chat_sample = probe.sample(CHAT, self._variables)
        self._system_sample = probe.sample([Message("system", SYSTEM), ASKED], self._variables)
        self._translates = probe.shape.needs_parts and "source_lang_code" in template.text
        self.sends_messages = not self._chat_sample or FOLLOW_UP in self._chat_sample

    def advice(self, system: str) -> str:
        """Return what the template wants of the system prompt, if this one lacks it."""
        return _NAME_LANGUAGES if self._translates and not _LANGUAGES.fullmatch(system) else ""

    def stops(self) -> list[str]:
        between, found, _ = self._chat_sample.rpartition(ANSWER)[2].partition(FOLLOW_UP)
        if not found:
            return []
        before_user = between.lstrip().removeprefix(leading_end_token(between, self._markup))
        return implied_stops(before_user, between, self._markup)

    @functools.cached_property
    def tool_support(self) -> ToolSupport:
        return learn_tool_support(self._probe, self._reasoning)

    def render(self, system: str, messages: Sequence[Message], tools: Sequence[object] = ()) -> str:
        """Return the prompt up to where the next reply begins."""
        probe, refusals = self._probe, []
        has_calls = any(each.tool_calls for each in messages)
        variables = {**self._variables, "tools": tools} if tools else self._variables
        if has_calls and self.tool_support.takes_arguments_as_text:
            probe = replace(probe, shape=replace(probe.shape, has_arguments_as_text=True))
        if self._translates:
            probe, system = self._with_languages(system), ""
        for shape in self._shapes(self._unwrap(system), messages):
            try:
                return probe.render(shape, variables)
            except sandbox.LimitError:
                raise
            except TemplateError as refusal:
                refusals.append(refusal)
        raise refusals[-1]

    def _shapes(self, system: str, messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
        """Yield the conversation as it is, then in the forms that stricter templates accept."""
        for turns in (messages, alternating(messages)):
            # Some templates accept a system role and then leave it out.
            if system and SYSTEM in self._system_sample:
                yield [Message("system", system), *turns]
            else:
                yield with_system_folded(system, turns) if system else turns

    def _unwrap(self, system: str) -> str:
        """Take off the markup that the template would put on a second time."""
        head, found, tail = self._system_sample.partition(SYSTEM)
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

    def _with_languages(self, system: str) -> Probe:
        if not (codes := _LANGUAGES.fullmatch(system)):
            return self._probe
        probe = replace(
            self._probe, shape=replace(self._probe.shape, languages=(codes[1], codes[2]))
        )
        if not probe.sample([ASKED]):
            raise TemplateError(f"The template has no language {codes[1]}, or none {codes[2]}.")
        return probe


@functools.lru_cache(maxsize=8)
def find_shape(probe: Probe) -> MessageShape:
    """Return the plainest shape that the template accepts, with reasoning where it looks for it."""
    plain = MessageShape()
    shapes = (
        plain,
        MessageShape(needs_reasoning=True),
        MessageShape(needs_functions=True),
        MessageShape(needs_parts=True),
    )
    shape = next(
        (each for each in shapes if _is_read(replace(probe, shape=each).sample(CHAT))), plain
    )
    for each in (
        shape,
        replace(shape, reasoning_in="parts"),
        replace(shape, reasoning_in="blocks"),
    ):
        reply = replace(probe, shape=each).finished(REASONED, SWITCHED_ON)
        if THOUGHT in reply and ANSWER in reply and _is_read(reply):
            return each
    return shape


def _is_read(sample: str) -> bool:
    """Whether there is a sample, and the template did not just print a list or a mapping in it."""
    return bool(sample) and not re.search(rf"""['"]({THOUGHT}|{FOLLOW_UP})['"]\s*[,}}]""", sample)
