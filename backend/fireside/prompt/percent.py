"""`%1`/`%2` templates, in which `%1` stands for the user's message and `%2` for the reply."""

import re
from collections.abc import Sequence

from fireside.prompt.markers import TAG, has_special, implied_stops, leading_end_token
from fireside.prompt.turns import alternating
from fireside.values.errors import TemplateError
from fireside.values.messages import Message
from fireside.values.template import Markup, Template

_PLACEHOLDER = re.compile(r"%[12](?![0-9])")
_PLAIN_WRAPPER = "%1\n\n"
_SYSTEM_MARKUP = re.compile(r"(<s>)?(<\||<<SYS>>|\[INST\])")


class PercentTemplate:
    """Renders a conversation by repeating one turn of the template."""

    def __init__(self, template: Template, markup: Markup) -> None:
        if not template.text:
            raise TemplateError("The template is empty. It needs %1, where your message goes.")
        self._markup = markup
        self._before, *rest = _split(template.text, "The template")
        self.sends_messages = bool(rest)
        self._between = rest[0] if rest else ""
        self._closer = self._find_closer(rest[1] if len(rest) > 1 else None)
        self._wrapper = _split(template.system or self._derive_wrapper(), "The system wrapper")
        if len(self._wrapper) == 1:
            raise TemplateError("The system wrapper needs %1, where the system prompt goes.")

    def stops(self) -> list[str]:
        return (
            implied_stops(self._before, self._closer, self._markup) if self.sends_messages else []
        )

    def render(self, system: str, messages: Sequence[Message]) -> str:
        """Return the prompt up to where the next reply begins."""
        if not self.sends_messages:
            return self._before
        first, *others = alternating(messages)
        parts = [self._opening(system, first.full_text), self._between]
        for each in others:
            parts += (
                [self._before, each.full_text, self._between]
                if each.role == "user"
                else [each.full_text, self._closer]
            )
        return "".join(parts)

    def _opening(self, system: str, message: str) -> str:
        """Return the text through the first message. A wrapper with `%2` goes inside that turn."""
        if not system:
            return self._before + message
        head, tail, *after_message = self._wrapper
        has_own_markup = bool(head.strip()) and system.lstrip().startswith(head.strip())
        has_markup = has_own_markup or self._begins_with_markup(system)
        if not has_markup:
            system = head + (system if head else system.removesuffix(tail)) + tail
        elif not system[-1].isspace():
            system += tail[len(tail.rstrip()) :]
        if after_message and (has_own_markup or not has_markup):
            return self._before + system + message + after_message[0]
        return system + self._before + message

    def _begins_with_markup(self, system: str) -> bool:
        tag = TAG.match(system.lstrip())
        is_token = tag is not None and has_special(tag[0], self._markup)
        return is_token or bool(_SYSTEM_MARKUP.match(system.lstrip()))

    def _find_closer(self, after_reply: str | None) -> str:
        if after_reply and after_reply.strip():
            return after_reply
        if token := leading_end_token(self._between, self._markup):
            following = self._between.partition(token)[2]
            return token + (after_reply or following[: len(following) - len(following.lstrip())])
        return "\n\n" if after_reply is None else after_reply

    def _derive_wrapper(self) -> str:
        """Copy the user's turn where its marker names the role; else set the text on top."""
        token = leading_end_token(self._between, self._markup)
        # Gemma's markers look the same, but it has no system role.
        if token and token != "<end_of_turn>" and self._before.count("user") == 1:
            return self._before.replace("user", "system") + "%1" + self._find_closer(None)
        return _PLAIN_WRAPPER


def _split(text: str, subject: str) -> list[str]:
    """Return the text around the placeholders."""
    found = _PLACEHOLDER.findall(text)
    if len(found) > 2:
        raise TemplateError(
            f"{subject} has {len(found)} placeholders. It may have two at most: %1, then %2."
        )
    if found[:1] == ["%2"]:
        raise TemplateError(f"{subject}'s first placeholder must be %1, not %2.")
    if found[1:] == ["%1"]:
        raise TemplateError(f"{subject}'s second placeholder must be %2, not %1.")
    return _PLACEHOLDER.split(text)
