"""Translating the body of an OpenAI completion request into a `TurnRequest`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fireside.serving import schema
from fireside.serving.images import decoded
from fireside.serving.reply_format import ReplyFormat, reply_format
from fireside.serving.sampling_fields import clean, split_body
from fireside.values.errors import (
    FieldError,
    FiresideError,
    FormatError,
    TemplateError,
    TooLongError,
    ToolSchemaError,
)
from fireside.values.json_fields import present_fields, read_object, read_options, unsupported
from fireside.values.messages import Message
from fireside.values.openai_content import ReadImage
from fireside.values.openai_forms import read_messages, read_tool_choice, read_tools
from fireside.values.reasoning import BUDGET, EFFORTS
from fireside.values.request import TurnRequest
from fireside.values.template import Template, reverse_prompts

MAX_MESSAGES = 20_000
# Our level for each of OpenAI's.
_LEVELS = {each: each for each in EFFORTS} | {"minimal": "low", "xhigh": "high", "max": "high"}
_UNKNOWN_LEVEL = "That reasoning_effort is not a level that Fireside knows, so it has no effect."
_VERBOSITY = {"low": "Keep your answer brief.", "medium": "", "high": "Answer in full detail."}
_COMPLETION_TOKENS = 16
_MAX_STOPS, _MAX_STOP_LENGTH = 64, 1000


@dataclass(frozen=True)
class CompletionRequest:
    """A checked request for a reply, on any route, before its model is looked up."""

    model: str
    turn: TurnRequest
    sampling: dict[str, Any]
    """The sampling options that the request sets. The model's defaults supply the rest."""
    streams: bool
    reports_usage: bool
    format_param: str
    """The field that gave the turn's constraint."""
    notices: tuple[str, ...] = ()
    suffix: str = ""
    """The text that is to follow a completion."""
    unset_variables: tuple[str, ...] = ()
    """Those in `chat_template_kwargs` that we cannot set, which matters if a template has them."""
    may_truncate: bool = True
    prompt_param: str = "messages"
    """The field that gave the turn's messages."""
    choices: int = 1
    best_of: int = 0
    """If set, so many replies are written, and the likeliest become the choices."""
    echoes: bool = False
    """Whether a completion's text starts with its prompt."""

    def field_at_fault(self, error: FiresideError) -> str | None:
        """Return the field that caused one of the engine's errors, if any did."""
        match error:
            case ToolSchemaError():
                return "tools"
            case FormatError():
                return self.format_param or "tools"
            case TooLongError() | TemplateError():
                return self.prompt_param
        return None


def chat_request(value: object, read_image: ReadImage = decoded) -> CompletionRequest:
    """Read the parsed body of `/v1/chat/completions`, or raise a `FieldError`."""
    body, sampling, notices = split_body(value, schema.ChatBody)
    check_count(len(body.messages), "messages")
    if body.top_logprobs and not body.logprobs:
        raise FieldError("top_logprobs needs logprobs: true.", "top_logprobs")
    tools = read_tools(body.tools)
    turn = TurnRequest(
        messages=to_answer(read_messages(body.messages, read_image)),
        tools=tools,
        tool_choice=read_tool_choice(body.tool_choice, tools, is_parallel=body.parallel_tool_calls),
        logprobs=body.top_logprobs if body.logprobs else None,
    )
    _check_continuing(body, turn.messages[-1])
    request = conversation_request(
        body, turn, sampling, reply_format(body), body.verbosity, notices
    )
    return replace(request, choices=body.n)


def text_request(value: object) -> CompletionRequest:
    """Read the parsed body of `/v1/completions`, or raise a `FieldError`."""
    body, sampling, notices = split_body(value, schema.TextBody)
    prompts = body.prompt if isinstance(body.prompt, list) else [body.prompt]
    if len(prompts) != 1 or not isinstance(prompts[0], str):
        raise unsupported("several prompts at once, or token ids as a prompt", "prompt")
    prompt = Message("user", prompts[0], parse_special=True)
    turn = TurnRequest(
        messages=(prompt,),
        template=Template("%1"),
        is_plain_text=True,
        logprobs=_text_logprobs(body),
    )
    if body.echo and turn.logprobs is not None:
        raise unsupported("echo together with logprobs, since it does not score a prompt", "echo")
    if body.echo and body.suffix:
        raise unsupported("echo together with suffix", "echo")
    sampling = {"max_tokens": _COMPLETION_TOKENS} | sampling
    request = _completion(body, turn, sampling, reply_format(body))
    return replace(
        request,
        suffix=body.suffix,
        notices=tuple(notices),
        prompt_param="prompt",
        choices=body.n,
        best_of=_best_of(body),
        echoes=body.echo,
    )


def conversation_request(
    body: schema.ConversationBody,
    turn: TurnRequest,
    sampling: dict[str, Any],
    wanted: ReplyFormat,
    verbosity: schema.Verbosity,
    notices: Sequence[str],
) -> CompletionRequest:
    """Complete a turn with what chat completions and responses have in common."""
    place = "chat_template_kwargs"
    variables = read_object(body.chat_template_kwargs, schema.TemplateVariables, place)
    reasoning = read_options(body.reasoning, schema.Reasoning, "reasoning")
    thinking = read_options(body.thinking, schema.Thinking, "thinking")
    think_effort, think = (body.think, None) if isinstance(body.think, str) else ("", body.think)
    asked = body.reasoning_effort or reasoning.effort or think_effort
    effort = asked or variables.reasoning_effort
    switches = (
        *(reasoning.enabled, body.enable_thinking, think),
        {"enabled": True, "disabled": False}.get(thinking.type),
        *(variables.enable_thinking, variables.thinking),
    )
    is_on = True if asked in _LEVELS else next((it for it in switches if it is not None), None)
    turn = replace(
        turn,
        system=_VERBOSITY[verbosity],
        reasoning=False if effort == "none" else is_on,
        reasoning_effort=_LEVELS.get(effort),
        reasoning_budget=_budget(body, reasoning, thinking),
    )
    given = present_fields(body.chat_template_kwargs, place)
    return replace(
        _completion(body, turn, sampling, wanted),
        notices=(*notices, *(() if effort in ("", "none", *_LEVELS) else (_UNKNOWN_LEVEL,))),
        unset_variables=tuple(name for name in given if name not in variables.__struct_fields__),
    )


def check_count(count: int, param: str) -> None:
    """Refuse a conversation with no items, or with too many to read quickly."""
    if not count:
        raise FieldError(f"{param} needs a message to reply to.", param, None)
    if count > MAX_MESSAGES:
        raise FieldError(
            f"{param} has {count:,} items, and the limit is {MAX_MESSAGES:,}. "
            "Leave out the oldest ones.",
            param,
            "array_above_max_length",
        )


def to_answer(messages: Sequence[Message]) -> tuple[Message, ...]:
    """With nothing else left to answer, a final system message is what the client is asking."""
    *earlier, last = messages
    speaker = next((each.role for each in reversed(earlier) if each.role != "system"), None)
    is_asking = last.role == "system" and speaker not in ("user", "tool")
    return (*earlier, replace(last, role="user") if is_asking else last)


def _completion(
    body: schema.Body, turn: TurnRequest, sampling: dict[str, Any], wanted: ReplyFormat
) -> CompletionRequest:
    turn = replace(
        turn,
        stop=_stops(body.stop),
        constraint=wanted.constraint,
        reuses_cache=body.cache_prompt,
        system="\n\n".join(filter(None, (turn.system, wanted.description))),
    )
    if turn.stop and turn.constraint:
        raise unsupported(f"stop together with {wanted.param}", "stop")
    streaming = read_options(body.stream_options, schema.StreamOptions, "stream_options")
    return CompletionRequest(
        body.model, turn, sampling, body.stream, streaming.include_usage, wanted.param
    )


def _text_logprobs(body: schema.TextBody) -> int | None:
    """On this route, even 0 asks for those of the tokens that were chosen."""
    if body.logprobs is True:
        message = "logprobs is a number on this route: how many of the likeliest tokens to list."
        raise FieldError(message, "logprobs", "invalid_type")
    return None if body.logprobs is False else body.logprobs


def _best_of(body: schema.TextBody) -> int:
    if body.best_of is None or body.best_of in (1, body.n):  # Clients send 1 beside any n.
        return 0
    if body.best_of < body.n:
        raise FieldError("best_of must be at least n.", "best_of")
    if body.stream:
        raise FieldError("With best_of above n, the choices cannot be streamed.", "best_of")
    return body.best_of


def _check_continuing(body: schema.ChatBody, last: Message) -> None:
    """vLLM has two fields for what the last message decides here. They must agree."""
    continues = last.can_be_continued
    after = "after the assistant's message" if continues else "unless the assistant speaks last"
    for name, expected in (
        ("continue_final_message", continues),
        ("add_generation_prompt", not continues),
    ):
        if getattr(body, name) not in (None, expected):
            raise unsupported(f"{name}: {str(not expected).lower()} {after}", name)


def _budget(
    body: schema.ConversationBody, reasoning: schema.Reasoning, thinking: schema.Thinking
) -> int | None:
    given = {
        "reasoning_budget_tokens": body.reasoning_budget_tokens,
        "thinking_budget_tokens": body.thinking_budget_tokens,
        "reasoning.max_tokens": reasoning.max_tokens,
        "thinking.budget_tokens": thinking.budget_tokens,
    }
    for name, each in given.items():
        if (tokens := clean(replace(BUDGET, name=name), each)) is not None:
            return int(tokens)
    return None


def _stops(given: Any) -> tuple[str, ...]:
    stops = given if isinstance(given, list) else [given]
    are_short = all(isinstance(each, str) and len(each) <= _MAX_STOP_LENGTH for each in stops)
    if len(stops) > _MAX_STOPS or not are_short:
        limits = f"up to {_MAX_STOPS} strings, of up to {_MAX_STOP_LENGTH:,} characters"
        raise FieldError(f"stop must be a string or {limits}.", "stop", None)
    return reverse_prompts(stops)
