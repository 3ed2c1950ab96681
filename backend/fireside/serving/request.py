"""Translating the body of an OpenAI completion request into a `TurnRequest`."""

import re
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fireside.serving import schema
from fireside.serving.errors import ApiError, unsupported
from fireside.serving.fields import missing, present_fields, read_object
from fireside.values.domains import Number
from fireside.values.errors import InputError
from fireside.values.format import Format
from fireside.values.messages import Message
from fireside.values.options import Option, declared
from fireside.values.reasoning import BUDGET, EFFORTS
from fireside.values.request import TurnRequest
from fireside.values.sampling import MAX_SEED, Sampling
from fireside.values.template import Template, reverse_prompts

MAX_MESSAGES = 20_000
Body = TypeVar("Body", bound=schema.Body)
# OpenAI's ranges, where they are narrower than those of our options.
_RANGES = {
    "temperature": Number(0, 2),
    "frequency_penalty": Number(-2, 2),
    "presence_penalty": Number(-2, 2),
}
_TOKEN_ID = re.compile("[0-9]{1,9}")
# Our level for each of OpenAI's.
_LEVELS = {each: each for each in EFFORTS} | {"minimal": "low", "xhigh": "high", "max": "high"}
_UNKNOWN_LEVEL = "That reasoning_effort is not a level that Fireside knows, so it has no effect."
_COMPLETION_TOKENS = 16
_MAX_STOPS, _MAX_STOP_LENGTH = 64, 1000


@dataclass(frozen=True)
class CompletionRequest:
    """A checked request of either completion route, before its model is looked up."""

    model: str
    turn: TurnRequest
    sampling: dict[str, Any]
    """The sampling options that the request sets. The model's defaults supply the rest."""
    streams: bool
    reports_usage: bool
    notices: tuple[str, ...] = ()


def chat_request(value: object) -> CompletionRequest:
    """Read the parsed body of `/v1/chat/completions`, or raise an `ApiError`."""
    body, sampling = _read_body(value, schema.ChatBody)
    if not body.messages:
        raise ApiError("messages needs a message to reply to.", "messages")
    if len(body.messages) > MAX_MESSAGES:
        raise ApiError(
            f"messages has {len(body.messages):,} items, and the limit is {MAX_MESSAGES:,}. "
            "Leave out the oldest ones.",
            "messages",
            "array_above_max_length",
        )
    messages = [_message(each, f"messages[{at}]") for at, each in enumerate(body.messages)]
    speakers = [each.role for each in messages if each.role != "system"]
    # With no user message left to answer, a final system message is what the client is asking.
    if messages[-1].role == "system" and speakers[-1:] != ["user"]:
        messages[-1] = replace(messages[-1], role="user")
    variables = read_object(
        body.chat_template_kwargs, schema.TemplateVariables, "chat_template_kwargs"
    )
    effort = body.reasoning_effort or variables.reasoning_effort
    is_on = True if body.reasoning_effort in _LEVELS else variables.enable_thinking
    turn = TurnRequest(
        messages=tuple(messages),
        reasoning=False if effort == "none" else is_on,
        reasoning_effort=_LEVELS.get(effort),
        reasoning_budget=_budget(body),
    )
    notices = () if effort in ("", "none", *_LEVELS) else (_UNKNOWN_LEVEL,)
    return replace(_completion(body, turn, sampling), notices=notices)


def text_request(value: object) -> CompletionRequest:
    """Read the parsed body of `/v1/completions`, or raise an `ApiError`."""
    body, sampling = _read_body(value, schema.TextBody)
    prompts = body.prompt if isinstance(body.prompt, list) else [body.prompt]
    if len(prompts) != 1 or not isinstance(prompts[0], str):
        raise unsupported("several prompts at once, or token ids as a prompt", "prompt")
    if body.logprobs is not False:  # On this route, even 0 asks for the sampled tokens' logprobs.
        raise unsupported("logprobs", "logprobs")
    prompt = Message("user", prompts[0], parse_special=True)
    turn = TurnRequest(messages=(prompt,), template=Template("%1"), is_plain_text=True)
    return _completion(body, turn, {"max_tokens": _COMPLETION_TOKENS} | sampling)


def _read_body(value: object, shape: type[Body]) -> tuple[Body, dict[str, Any]]:
    """Return the body, and its sampling options. OpenAI's have the same names as ours."""
    given, options = present_fields(value), declared(Sampling)
    options |= {name: replace(options[name], domain=domain) for name, domain in _RANGES.items()}
    if "n_predict" in given:  # As clients of llama.cpp call it.
        given["max_tokens"] = given.pop("n_predict")
    names = [name for name in given if name in options and name not in shape.__struct_fields__]
    sampling = {name: given.pop(name) for name in names}
    body = read_object(given, shape)
    if body.max_completion_tokens is not None:
        sampling["max_tokens"] = body.max_completion_tokens
    if body.seed is not None:  # OpenAI takes any integer as a seed, even a negative one.
        sampling["seed"] = body.seed % (MAX_SEED + 1)
    if body.logit_bias is not None:
        sampling["logit_bias"] = [
            (int(token) if _TOKEN_ID.fullmatch(token) else token, bias)
            for token, bias in body.logit_bias.items()
        ]
    return body, {name: _clean(options[name], each) for name, each in sampling.items()}


def _completion(
    body: schema.Body, turn: TurnRequest, sampling: dict[str, Any]
) -> CompletionRequest:
    turn = _with_format(replace(turn, stop=_stops(body.stop)), body.response_format)
    if turn.stop and turn.constraint:
        raise unsupported("stop together with a response_format", "stop")
    streaming = read_object(body.stream_options, schema.StreamOptions, "stream_options")
    return CompletionRequest(body.model, turn, sampling, body.stream, streaming.include_usage)


def _budget(body: schema.ChatBody) -> int | None:
    for name in ("reasoning_budget_tokens", "thinking_budget_tokens"):
        if (tokens := _clean(replace(BUDGET, name=name), getattr(body, name))) is not None:
            return int(tokens)
    return None


def _message(value: object, place: str) -> Message:
    message = read_object(value, schema.ChatMessage, place)
    content = message.content
    if content is None and message.role != "assistant":
        raise missing(f"{place}.content")
    if isinstance(content, list):
        content = "\n".join(_text(it, f"{place}.content[{at}]") for at, it in enumerate(content))
    content = (content or "") + message.refusal
    # Templates have no place for a name. It is kept for users, since several may share a chat.
    if message.name and message.role == "user":
        content = f"{message.name}: {content}"
    role = "system" if message.role == "developer" else message.role
    return Message(role, content, reasoning=message.reasoning_content)


def _text(value: object, place: str) -> str:
    part = read_object(value, schema.ContentPart, place)
    texts = {"text": part.text, "refusal": part.refusal}
    if (text := texts.pop(part.type)) is None:
        raise missing(f"{place}.{part.type}")
    if other := next((name for name, each in texts.items() if each is not None), None):
        raise unsupported(f"{other} in a part of the type {part.type!r}", f"{place}.{other}")
    return text


def _stops(given: Any) -> tuple[str, ...]:
    stops = given if isinstance(given, list) else [given]
    are_short = all(isinstance(each, str) and len(each) <= _MAX_STOP_LENGTH for each in stops)
    if len(stops) > _MAX_STOPS or not are_short:
        limits = f"up to {_MAX_STOPS} strings, of up to {_MAX_STOP_LENGTH:,} characters"
        raise ApiError(f"stop must be a string or {limits}.", "stop")
    return reverse_prompts(stops)


def _with_format(turn: TurnRequest, value: object) -> TurnRequest:
    wanted = read_object(value, schema.ResponseFormat, "response_format")
    place = "response_format.json_schema"
    if wanted.type == "json_schema":
        about = read_object(wanted.json_schema or {}, schema.JsonSchema, place)
        return replace(turn, constraint=Format.json_schema(about.schema), system=about.description)
    if wanted.json_schema is not None:
        raise unsupported(f"{place} unless response_format.type is 'json_schema'", place)
    if wanted.type == "json_object":
        return replace(turn, constraint=Format.json_schema({"type": "object"}))
    return turn


def _clean(option: Option, value: object) -> Any:
    try:
        return replace(option, label=option.name).clean(value)
    except InputError as error:
        raise ApiError(str(error)[:300], option.name, "invalid_value") from error
