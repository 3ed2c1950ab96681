"""The JSON objects of OpenAI's requests, as far as Fireside supports them.

An inner object is a plain `dict` here and is read with its own class, so that its unknown fields
are refused by name too. The sampling options are declared by `Sampling`, not here.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Json = dict[str, Any]


class Body(Struct, kw_only=True):
    """The fields that both completion routes share."""

    model: str = ""
    stream: bool = False
    stream_options: Json = field(default_factory=dict)
    response_format: Json = field(default_factory=dict)
    stop: Any = field(default_factory=list)
    max_completion_tokens: Annotated[int, Meta(ge=1)] | None = None
    seed: int | None = None
    logit_bias: Json | None = None


class ChatBody(Body, kw_only=True):
    """The body of `POST /v1/chat/completions`."""

    messages: list[Any]
    reasoning_effort: str = ""
    reasoning_budget_tokens: int | None = None
    thinking_budget_tokens: int | None = None
    """llama-server has both names for the budget."""
    chat_template_kwargs: Json = field(default_factory=dict)


class TextBody(Body, kw_only=True):
    """The body of `POST /v1/completions`."""

    prompt: str | list[Any]
    logprobs: Any = False


class ChatMessage(Struct):
    """An item of `messages`."""

    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Any] | None = None
    name: str = ""
    refusal: str = ""
    reasoning_content: str = ""
    parsed: Any = None
    """Ignored. OpenAI's client adds it to a reply that it has parsed, and sends it back."""


class ContentPart(Struct):
    """An item of a message's `content`. Its text is in the field that `type` names."""

    type: Literal["text", "refusal"]
    text: str | None = None
    refusal: str | None = None


class StreamOptions(Struct):
    """The value of `stream_options`."""

    include_usage: bool = False


class TemplateVariables(Struct):
    """The value of `chat_template_kwargs`."""

    enable_thinking: bool | None = None
    reasoning_effort: str = ""


class ResponseFormat(Struct):
    """The value of `response_format`."""

    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: Json | None = None


class JsonSchema(Struct):
    """The value of `response_format.json_schema`."""

    schema: Json
    description: str = ""
    name: str = ""
    strict: bool = True
    """Ignored, since the schema is always enforced."""
