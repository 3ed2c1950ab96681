"""The forms in which Jinja templates expect a message."""

from dataclasses import dataclass
from typing import Literal

from fireside.values.messages import Message
from fireside.values.tools import ToolCall

ReasoningPlace = Literal["fields", "parts", "blocks"]
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")


@dataclass(frozen=True)
class MessageShape:
    """How one template departs from a `role` and a `content` that is text."""

    reasoning_in: ReasoningPlace = "fields"
    """Beside the content, as one of its typed parts (Mistral), or as a block of it (Apertus)."""
    needs_reasoning: bool = False
    """Whether even a reply without reasoning must have the fields."""
    needs_functions: bool = False
    """Whether the template fails without a list of functions."""
    needs_parts: bool = False
    """Whether a user's content must be a list of typed parts."""
    has_arguments_as_text: bool = False
    """Whether a call's arguments must be JSON text, and not a mapping."""
    languages: tuple[str, str] = ("en", "en")
    """The codes that such a part gives to a template that translates: from, and to."""

    def mapping(self, message: Message) -> dict[str, object]:
        """Return a message as the template expects it."""
        mapping: dict[str, object] = {"role": message.role, "content": message.full_text}
        if message.role == "assistant":
            mapping |= self._reply(message.full_text, message.reasoning)
            if calls := message.tool_calls:
                mapping["tool_calls"] = list(map(self._call, calls))
        elif result := message.result:
            mapping |= {"tool_call_id": result.call, "name": result.name}
        elif message.role == "user" and self.needs_parts:
            codes = dict(zip(("source_lang_code", "target_lang_code"), self.languages, strict=True))
            mapping["content"] = [{"type": "text", "text": message.full_text, **codes}]
        return mapping

    def _call(self, call: ToolCall) -> dict[str, object]:
        arguments = call.text if self.has_arguments_as_text else call.arguments
        function = {"name": call.name, "arguments": arguments}
        return {"id": call.id, "type": "function", "function": function}

    def _reply(self, answer: str, thought: str) -> dict[str, object]:
        if self.reasoning_in == "blocks":
            thoughts = [{"type": "thoughts", "text": thought}] if thought else []
            return {"content": {"blocks": [*thoughts, {"type": "response", "text": answer}]}}
        if self.reasoning_in == "parts" and thought:
            thinking = {"type": "thinking", "thinking": thought}
            return {"content": [thinking, {"type": "text", "text": answer}]}
        return dict.fromkeys(_REASONING_FIELDS, thought) if thought or self.needs_reasoning else {}
