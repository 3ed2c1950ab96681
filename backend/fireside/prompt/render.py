"""Rendering a conversation with either kind of template. This needs no loaded model."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fireside.prompt.guard import Guard, GuardedText, control_spans, unused_characters
from fireside.prompt.guarded_tools import Protect, guarded_json, guarded_parts
from fireside.prompt.jinja import JinjaTemplate
from fireside.prompt.percent import PercentTemplate
from fireside.prompt.sandbox import LimitError
from fireside.prompt.tool_messages import Conversation, forms
from fireside.prompt.tool_support import ToolSupport
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError, TemplateError
from fireside.values.messages import Message, amended
from fireside.values.reasoning import (
    COMMON_MARKERS,
    ReasoningChoice,
    ReasoningSupport,
    ReplyMarkers,
    split_at_tags,
    squeezed,
)
from fireside.values.template import Markup, Template, is_jinja, reverse_prompts
from fireside.values.tools import Tool


@dataclass(frozen=True)
class Rendered:
    """A prompt as text, and where in it the reply begins."""

    guarded: GuardedText
    reply_start: int
    open_reasoning: ReplyMarkers | None
    """The reasoning that the prompt has begun and not ended."""
    is_continuation: bool


class Renderer:
    """A template, checked and bound to a vocabulary."""

    def __init__(
        self,
        template: Template,
        markup: Markup,
        cancel: Cancel | None = None,
        reasoning: ReasoningChoice | None = None,
        tools: tuple[Tool, ...] = (),
        *,
        sees: bool = False,
    ) -> None:
        """Unless the model `sees`, a line of text stands for each picture."""
        self.cancel = cancel or Cancel()
        reasoning = reasoning or ReasoningChoice()
        self._syntax = (
            JinjaTemplate(template, markup, self.cancel, reasoning)
            if is_jinja(template.text)
            else PercentTemplate(template, markup)
        )
        self.settings = (template, reasoning, tools)
        """Renderers with equal settings give the same text for the same messages."""
        self._template, self._reasoning, self._tools = template, reasoning, tools
        self._markup, self._sees = markup, sees
        self.implied_stops = reverse_prompts(self._syntax.stops())
        self.stops = reverse_prompts([*self.implied_stops, *template.stop])
        self.sends_messages = self._syntax.sends_messages
        self.warning = "" if self._syntax.sends_messages else _not_sent(template)
        self._jinja = self._syntax if isinstance(self._syntax, JinjaTemplate) else None
        learned = [self._jinja.markers] if self._jinja and self._jinja.markers else []
        self.markers = learned if learned and learned[0].closing else [*learned, *COMMON_MARKERS]
        """What a reply may use: the template's own and, if it shows no thought, the common."""

    @functools.cached_property
    def known_markers(self) -> list[ReplyMarkers]:
        """The `markers` that the template or the vocabulary gives a sign of."""
        return list(filter(self._is_known, self.markers))

    @property
    def answer_header(self) -> str:
        """The marker before an answer that has no thought."""
        return next((each.answer for each in self.known_markers), "")

    @property
    def support(self) -> ReasoningSupport:
        """Which choices about reasoning are worth offering."""
        reasons = any(each.closing for each in self.known_markers)
        if not self._jinja:
            return ReasoningSupport(has_budget=reasons)
        controls = self._jinja.controls
        return ReasoningSupport(
            controls.has_switch, controls.efforts, reasons or controls.has_switch
        )

    @property
    def tool_support(self) -> ToolSupport:
        return self._jinja.tool_support if self._jinja else ToolSupport()

    def warnings(self, system: str, messages: Sequence[Message]) -> list[str]:
        """Return what a user should know before the reply."""
        advice = self._jinja.advice(system_prompt(system, messages)) if self._jinja else ""
        return list(filter(None, (self.warning, advice, self._reasoning_warning())))

    def render(self, system: str, messages: Sequence[Message]) -> Rendered:
        """Return the prompt for the next reply or, if `messages` end in a reply, for its rest."""
        system, guard = self._prepare(system, messages)
        marked = self._render(system, messages, guard, guard.protect)
        if marked.guarded.cuts or all(guard.protect(it) == it for it in self._texts(messages)):
            return marked
        # Marks can change what a template computes, so harmless text is rendered without them.
        plain = self._render(system, messages, guard, str)
        counts = [len(control_spans(each.guarded, self._markup)) for each in (plain, marked)]
        is_harmless = counts[0] <= counts[1] and plain.open_reasoning == marked.open_reasoning
        return plain if is_harmless else marked

    def _render(
        self, system: str, messages: Sequence[Message], guard: Guard, protect: Protect
    ) -> Rendered:
        guarded = [
            self._guarded(each, guard, protect) for each in messages if each.role != "system"
        ]
        if not guarded:
            raise InputError("There is no message to reply to.")
        begun = guarded.pop() if guarded[-1].can_be_continued else Message("assistant", "")
        prompt = guard.unescaped(self._prompt(system, guarded, protect))
        text, open_reasoning = self._resume(prompt, begun)
        reply_start = len(prompt) - prompt.count(guard.mark)
        is_continuation = bool(begun.full_text or begun.reasoning)
        return Rendered(guard.resolve(text), reply_start, open_reasoning, is_continuation)

    def turn_starts(
        self, system: str, messages: Sequence[Message], rendered: Rendered
    ) -> list[tuple[int, int]]:
        """Return the message index and text offset of each turn's start, and last of the reply's.

        A turn starts at the user's first word. Cutting from one such place to another leaves the
        markup whole, even where the system prompt is folded into the first message.
        """
        system, guard = self._prepare(system, messages)
        shown = {
            at: self._guarded(each, guard, guard.protect)
            for at, each in enumerate(messages)
            if each.role != "system"
        }
        if shown[max(shown)].can_be_continued:
            shown.popitem()
        flag = next(unused_characters([rendered.guarded.text, guard.mark]))
        for role, turn in itertools.groupby(list(shown), lambda at: shown[at].role):
            at = next(turn)
            if role == "user" and (words := shown[at].full_text.lstrip()):
                indent = shown[at].full_text.removesuffix(words)
                shown[at] = Message("user", f"{indent}{flag}{at}{flag}{words}")
        text = guard.unescaped(self._prompt(system, list(shown.values()), guard.protect))
        parts = text.replace(guard.mark, "").split(flag)
        offsets = _aligned(parts[::2], rendered.guarded.text[: rendered.reply_start])
        starts = list(zip(map(int, parts[1::2]), offsets, strict=False))
        if not starts or starts != sorted(dict(starts).items()):
            starts = [(0, 0)]  # The template rewrites messages, so none can be dropped safely.
        if len(starts) > 1 and self._tools and self.tool_support.moves_tools:
            starts.pop()  # The tools stand at the end of the turn before the last.
        index, offset = starts[-1]
        before = rendered.guarded.text[:offset].rstrip()
        if len(starts) > 1 and system and before.endswith(system.strip()):
            # Mistral's templates carry the system prompt along to the newest turn.
            starts[-1] = index, len(before) - len(system.strip())
        return [*starts, (len(messages), rendered.reply_start)]

    def _prompt(self, system: str, guarded: Sequence[Message], protect: Protect) -> str:
        """Return the prompt up to where the reply begins."""
        messages = guarded or [Message("user", "")]
        if not (self._tools or any(each.parts or each.role == "tool" for each in messages)):
            return self._syntax.render(system, messages)
        tools = [guarded_json(each.as_json(), protect) for each in self._tools]
        refusals = []
        for form in forms(self.tool_support, Conversation(system, messages, tools)):
            try:
                if self._jinja:
                    return self._jinja.render(*form)
                return self._syntax.render(form.system, form.messages)
            except LimitError:
                raise
            except TemplateError as refusal:
                refusals.append(refusal)
        raise refusals[-1]

    def _texts(self, messages: Sequence[Message]) -> Iterator[str]:
        """Yield all the text that is guarded, but for reasoning."""
        for tool in self._tools:
            yield from (tool.name, tool.description, tool.schema)
        for each in messages:
            yield each.full_text
            if each.parts:
                yield from (call.name + call.text for call in each.tool_calls)
                yield each.result.name if each.result else ""

    def _prepare(self, system: str, messages: Sequence[Message]) -> tuple[str, Guard]:
        system = system_prompt(system, messages)
        texts = [*self._texts(messages), *(each.reasoning for each in messages)]
        return system, Guard(
            self._markup,
            [self._template.text, self._template.system, system, *texts],
            (each.opening for each in self.markers),
        )

    def _resume(self, prompt: str, reply: Message) -> tuple[str, ReplyMarkers | None]:
        """Append a reply that is under way, as the model would have written it."""
        thought, answer = reply.reasoning, reply.full_text
        opened = next((each for each in self.markers if _opens_a_thought(prompt, each)), None)
        if not (opened or thought):
            return prompt + (self.answer_header + answer if answer else ""), None
        markers = opened or next((it for it in self.known_markers if it.closing), COMMON_MARKERS[0])
        prompt += thought if opened else markers.opening + thought
        if not answer:
            return prompt, markers
        closing = markers.closing.lstrip() if prompt[-1:].isspace() else markers.closing
        return prompt + closing + answer, None

    def _is_known(self, markers: ReplyMarkers) -> bool:
        if self._jinja and markers == self._jinja.markers:
            return True
        first_tag = split_at_tags(markers.opening, ())[1]
        return first_tag in self._markup.specials or markers.opening.strip() in self._template.text

    def _reasoning_warning(self) -> str:
        """Say so if a choice about reasoning cannot be followed."""
        support, asked = self.support, self._reasoning.effort
        instead = " A reasoning budget can limit it." * support.has_budget
        if self._reasoning.is_on is False:
            is_ignored = support.has_budget and not support.has_switch
            return f"This model has no switch for reasoning.{instead}" if is_ignored else ""
        if not asked or (used := support.efforts.get(asked)) == asked:
            return ""
        if used:
            return f"This model has no {asked} reasoning effort: {used} is used."
        return f"This model has no levels of reasoning effort.{instead}"

    def _guarded(self, message: Message, guard: Guard, protect: Protect) -> Message:
        content, reasoning = message.full_text, message.reasoning
        if message.role == "assistant" and not reasoning:
            # The template would look for these tags itself, but they reach it as guarded text.
            for each in self.markers:
                opening, closing = each.opening.strip(), each.closing.strip()
                if (
                    opening
                    and content.startswith(opening)
                    and closing in content
                    and closing in self._template.text
                ):
                    reasoning, _, answer = content.removeprefix(opening).partition(closing)
                    content = answer.lstrip("\n")
        own = protect if not message.parse_special or message.role == "tool" else str
        segments = message.segments if self._sees and message.shown_images else [content]
        content = "".join(
            own(it) if isinstance(it, str) else guard.placeholder(it) for it in segments
        )
        reasoning = own(reasoning)
        if not message.parts and (content, reasoning) == (message.content, message.reasoning):
            return message
        parts = guarded_parts(message, protect)
        return amended(message, content=content, reasoning=reasoning, parts=parts)


def system_prompt(system: str, messages: Sequence[Message]) -> str:
    """Return the system prompt, with the messages of that role added."""
    systems = [system, *(each.full_text for each in messages if each.role == "system")]
    # As a message, its size is checked.
    return Message("system", "\n\n".join(filter(str.strip, systems))).content


def _opens_a_thought(prompt: str, markers: ReplyMarkers) -> bool:
    end = squeezed(prompt.rstrip()[-2 * len(markers.opening) - 1 :])
    return bool(markers.closing) and end.endswith(squeezed(markers.opening))


def _aligned(parts: list[str], text: str) -> list[int]:
    """Return where each part ends in `text`, if they are the same but for white space."""
    if "".join(parts) == text:
        return list(itertools.accumulate(map(len, parts)))
    bare = ["".join(part.split()) for part in parts]
    if "".join(bare) != "".join(text.split()):
        return []
    places = [*(at for at, character in enumerate(text) if not character.isspace()), len(text)]
    return [places[count] for count in itertools.accumulate(map(len, bare))]


def _not_sent(template: Template) -> str:
    reason = "does not use the messages" if is_jinja(template.text) else "has no %1"
    return f"The template {reason}, so it is the whole prompt and your message is not sent."
