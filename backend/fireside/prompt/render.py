"""Rendering a conversation with either kind of template. This needs no loaded model."""

from collections.abc import Sequence
from dataclasses import dataclass

from fireside.prompt.guard import Guard, GuardedText
from fireside.prompt.jinja import JinjaTemplate
from fireside.prompt.percent import PercentTemplate
from fireside.prompt.turns import Entry
from fireside.values.errors import InputError
from fireside.values.messages import Message
from fireside.values.reasoning import REASONING_TAGS, Tags
from fireside.values.template import Markup, Template, is_jinja, reverse_prompts


@dataclass(frozen=True)
class Rendered:
    guarded: GuardedText
    open_reasoning: Tags | None
    """The reasoning that the prompt has begun and not ended."""
    is_continuation: bool


class Renderer:
    """A template, checked and bound to a vocabulary."""

    def __init__(self, template: Template, markup: Markup) -> None:
        kind = JinjaTemplate if is_jinja(template.text) else PercentTemplate
        self._form = kind(template, markup)
        self._template = template
        self._markup = markup
        self.implied_stops = reverse_prompts(self._form.stops())
        self.stops = reverse_prompts([*self.implied_stops, *template.stop])
        self.warning = "" if self._form.sends_messages else _not_sent(template)

    def render(self, system: str, messages: Sequence[Message]) -> Rendered:
        """Return the prompt for the next reply or, if `messages` end in a reply, for its rest."""
        systems = [system, *(each.content for each in messages if each.role == "system")]
        system = "\n\n".join(filter(str.strip, systems))
        texts = [text for each in messages for text in (each.content, each.reasoning)]
        guard = Guard(self._markup, [self._template.text, self._template.system, system, *texts])
        entries = [_entry(each, guard) for each in messages if each.role != "system"]
        if not entries:
            raise InputError("There is no message to reply to.")
        begun = entries.pop() if entries[-1].role == "assistant" else Entry("assistant", "")
        text = self._form.render(system, entries or [Entry("user", "")])
        text, open_reasoning = self._resume(text, begun)
        return Rendered(guard.resolve(text), open_reasoning, bool(begun.content or begun.reasoning))

    def _resume(self, prompt: str, reply: Entry) -> tuple[str, Tags | None]:
        """Append a reply that is under way, as the model would have written it."""
        tags = next(
            (each for each in REASONING_TAGS if prompt.rstrip().endswith(each.opening)), None
        )
        if reply.reasoning and not tags:
            tags = self._reasoning_tags()
            prompt += f"{tags.opening}\n"
        prompt += reply.reasoning
        if tags and reply.content:
            return f"{prompt}{tags.closing}\n\n{reply.content}", None
        return prompt + reply.content, tags

    def _reasoning_tags(self) -> Tags:
        def is_known(tags: Tags) -> bool:
            return tags.opening in self._markup.specials or tags.opening in self._template.text

        return next(filter(is_known, REASONING_TAGS), REASONING_TAGS[0])


def _entry(message: Message, guard: Guard) -> Entry:
    if message.parse_special:
        return Entry(message.role, message.content, message.reasoning)
    return Entry(message.role, guard.protect(message.content), guard.protect(message.reasoning))


def _not_sent(template: Template) -> str:
    reason = "does not use the messages" if is_jinja(template.text) else "has no %1"
    return f"The template {reason}, so it is the whole prompt and your message is not sent."
