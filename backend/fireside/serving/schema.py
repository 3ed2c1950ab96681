"""The JSON objects of OpenAI's requests, as far as Fireside supports them.

An inner object is a plain `dict` here and is read with its own class, so that a null in it counts
as absent too. The sampling options are declared by `Sampling`, not here.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from fireside.values.logprobs import MOST_ALTERNATIVES

Json = dict[str, Any]
MOST_CHOICES = 16
Choices = Annotated[int, Meta(ge=1, le=MOST_CHOICES)]
Alternatives = Annotated[int, Meta(ge=0, le=MOST_ALTERNATIVES)]
Verbosity = Literal["low", "medium", "high"]


class Body(Struct, kw_only=True):
    """The fields that every route which writes a reply has."""

    model: str = ""
    stream: bool = False
    stream_options: Json = field(default_factory=dict)
    stop: Any = field(default_factory=list)
    max_completion_tokens: Annotated[int, Meta(ge=1)] | None = None
    max_output_tokens: Annotated[int, Meta(ge=1)] | None = None
    seed: int | None = None
    logit_bias: Json | list[Any] | None = None
    cache_prompt: bool = True
    response_format: Json = field(default_factory=dict)
    json_schema: Json | None = None
    grammar: str = ""
    structured_outputs: Json = field(default_factory=dict)


class ConversationBody(Body, kw_only=True):
    """The fields that chat completions and responses share."""

    tools: list[Any] = field(default_factory=list)
    tool_choice: str | Json = "auto"
    parallel_tool_calls: bool = True
    top_logprobs: Alternatives = 0
    reasoning: Json = field(default_factory=dict)
    reasoning_effort: str = ""
    reasoning_budget_tokens: int | None = None
    thinking_budget_tokens: int | None = None
    """llama-server has both names for the budget."""
    chat_template_kwargs: Json = field(default_factory=dict)
    enable_thinking: bool | None = None
    think: bool | str | None = None
    thinking: Json = field(default_factory=dict)
    """These three are the switch for reasoning at Qwen, Ollama and DeepSeek. Ollama's may be
    an effort instead."""


class ChatBody(ConversationBody, kw_only=True):
    """The body of `POST /v1/chat/completions`."""

    messages: list[Any]
    n: Choices = 1
    logprobs: bool | Literal[0] = False
    verbosity: Verbosity = "medium"
    continue_final_message: bool | None = None
    add_generation_prompt: bool | None = None


class ResponsesBody(ConversationBody, kw_only=True):
    """The body of `POST /v1/responses`."""

    input: str | list[Any]
    instructions: str | None = None
    text: Json = field(default_factory=dict)
    include: list[str] = field(default_factory=list)
    truncation: Literal["auto", "disabled"] | None = None
    store: bool = True
    previous_response_id: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)


class TextBody(Body, kw_only=True):
    """The body of `POST /v1/completions`."""

    prompt: str | list[Any]
    suffix: str = ""
    n: Choices = 1
    best_of: Choices | None = None
    logprobs: Alternatives | bool = False
    echo: bool = False


class StreamOptions(Struct):
    """The value of `stream_options`."""

    include_usage: bool = False


class Reasoning(Struct):
    """The value of `reasoning`. The last two are OpenRouter's."""

    effort: str = ""
    enabled: bool | None = None
    max_tokens: int | None = None


class Thinking(Struct):
    """The value of `thinking`."""

    type: Literal["enabled", "disabled", "adaptive", "auto"] = "auto"
    budget_tokens: int | None = None


class TemplateVariables(Struct):
    """The value of `chat_template_kwargs`."""

    enable_thinking: bool | None = None
    thinking: bool | None = None
    reasoning_effort: str = ""


class Text(Struct):
    """The value of a response's `text`."""

    format: Json = field(default_factory=dict)
    verbosity: Verbosity = "medium"


class ResponseFormat(Struct):
    """The value of `response_format` or `text.format`. A schema may be in it, or one level down."""

    type: Literal["text", "json_object", "json_schema"] | None = None
    json_schema: Json | None = None
    schema: Json | None = None
    description: str = ""


class JsonSchema(Struct):
    """The value of `response_format.json_schema`. It is enforced, whatever `strict` says."""

    schema: Json
    description: str = ""


class StructuredOutputs(Struct):
    """The value of `structured_outputs`, which is vLLM's but for `lark`."""

    json: str | Json | None = None
    json_object: bool = False
    regex: str | None = None
    choice: list[str] | None = None
    grammar: str | None = None
    lark: str | None = None
