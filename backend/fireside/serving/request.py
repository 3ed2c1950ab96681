"""From one of OpenAI's requests to one of our turns."""

import re
from dataclasses import dataclass, replace
from typing import Any

from fireside.serving.errors import ApiError, unsupported
from fireside.serving.fields import Fields
from fireside.values.domains import Number
from fireside.values.errors import InputError
from fireside.values.format import Format
from fireside.values.messages import Message, Role
from fireside.values.options import Option, declared
from fireside.values.request import TurnRequest
from fireside.values.sampling import MAX_SEED, Sampling
from fireside.values.template import Template, reverse_prompts

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_RANGES = {
    "temperature": Number(0, 2),
    "frequency_penalty": Number(-2, 2),
    "presence_penalty": Number(-2, 2),
}
_TOKEN_ID = re.compile("[0-9]{1,9}")
_NO_LEVELS = "reasoning_effort only turns reasoning on or off here: its level has no effect."
_COMPLETION_TOKENS = 16
_MOST_STOPS, _LONGEST_STOP = 64, 1000


@dataclass(frozen=True)
class CompletionRequest:
    model: str
    turn: TurnRequest
    sampling: dict[str, Any]
    """What differs from the model's own."""
    streams: bool
    reports_usage: bool
    notices: tuple[str, ...] = ()


def chat_request(body: object) -> CompletionRequest:
    fields = Fields(body)
    given = enumerate(fields.take("messages", list))
    messages = [_message(Fields(each, f"messages[{at}]")) for at, each in given]
    if not messages:
        raise ApiError("messages needs a message to reply to.", "messages")
    speakers = [each.role for each in messages if each.role != "system"]
    if messages[-1].role == "system" and speakers[-1:] != ["user"]:  # It is what is to be answered.
        messages[-1] = replace(messages[-1], role="user")
    effort = fields.take("reasoning_effort", str, "")
    turn = TurnRequest(messages=tuple(messages), reasoning=_reasoning(fields, effort))
    notices = () if effort in ("", "none") else (_NO_LEVELS,)
    return replace(_completion(fields, turn, {}), notices=notices)


def text_request(body: object) -> CompletionRequest:
    fields = Fields(body)
    if isinstance(prompts := fields.left.get("prompt"), list):
        if len(prompts) != 1 or not isinstance(prompts[0], str):
            raise unsupported("several prompts at once, or token ids as a prompt", "prompt")
        fields.left["prompt"] = prompts[0]
    if fields.left.get("logprobs", False) is not False:  # Here, 0 asks for those of the reply.
        raise unsupported("logprobs", "logprobs")
    prompt = Message("user", fields.take("prompt", str), parse_special=True)
    turn = TurnRequest(messages=(prompt,), template=Template("%1"), is_plain_text=True)
    return _completion(fields, turn, {"max_tokens": _COMPLETION_TOKENS})


def _completion(fields: Fields, turn: TurnRequest, defaults: dict[str, Any]) -> CompletionRequest:
    streaming = fields.inner("stream_options")
    completion = CompletionRequest(
        model=fields.take("model", str, ""),
        turn=_with_format(replace(turn, stop=_stops(fields)), fields.inner("response_format")),
        sampling=defaults | _sampling(fields),
        streams=fields.take("stream", bool, False),
        reports_usage=streaming.take("include_usage", bool, False),
    )
    streaming.refuse_the_rest()
    fields.refuse_the_rest()
    if completion.turn.stop and completion.turn.constraint:
        raise unsupported("stop together with a response_format", "stop")
    return completion


def _message(fields: Fields) -> Message:
    role = fields.take("role", str)
    if role not in _ROLES:
        raise unsupported(f"messages with the role {role!r}", fields.param("role"))
    if isinstance(fields.left.get("content"), list):
        parts, place = fields.take("content", list), fields.param("content")
        content = "\n".join(_text(Fields(it, f"{place}[{at}]")) for at, it in enumerate(parts))
    else:
        content = fields.take("content", str, "" if role == "assistant" else None)
    content += fields.take("refusal", str, "")
    if (name := fields.take("name", str, "")) and role == "user":  # The others have but one voice.
        content = f"{name}: {content}"
    reasoning = fields.take("reasoning_content", str, "")
    fields.left.pop("parsed", None)  # OpenAI's client adds it to a reply that it has parsed.
    fields.refuse_the_rest()
    return Message(_ROLES[role], content, reasoning=reasoning)


def _text(part: Fields) -> str:
    if (kind := part.take("type", str)) not in ("text", "refusal"):
        raise unsupported(f"content of the type {kind!r}; it reads only text", part.param("type"))
    text = part.take(kind, str)
    part.refuse_the_rest()
    return text


def _reasoning(fields: Fields, effort: str) -> bool | None:
    variables = fields.inner("chat_template_kwargs")
    wanted = (
        variables.take("enable_thinking", bool) if "enable_thinking" in variables.left else None
    )
    variables.refuse_the_rest()
    return effort != "none" if effort else wanted


def _stops(fields: Fields) -> tuple[str, ...]:
    given = fields.left.pop("stop", [])
    stops = given if isinstance(given, list) else [given]
    are_short_texts = all(isinstance(each, str) and len(each) <= _LONGEST_STOP for each in stops)
    if len(stops) > _MOST_STOPS or not are_short_texts:
        limits = f"up to {_MOST_STOPS} strings, of up to {_LONGEST_STOP:,} characters"
        raise ApiError(f"stop must be a string or {limits}.", "stop")
    return reverse_prompts(stops)


def _with_format(turn: TurnRequest, fields: Fields) -> TurnRequest:
    match fields.take("type", str, None if fields.left else "text"):
        case "json_object":
            turn = replace(turn, constraint=Format.json_schema({"type": "object"}))
        case "json_schema":
            about = fields.inner("json_schema")
            about.take("name", str, ""), about.take("strict", bool, True)  # It is always enforced.
            schema, purpose = about.take("schema", dict), about.take("description", str, "")
            about.refuse_the_rest()
            turn = replace(turn, constraint=Format.json_schema(schema), system=purpose)
        case kind if kind != "text":
            raise unsupported(f"a response_format of the type {kind!r}", "response_format.type")
    fields.refuse_the_rest()
    return turn


def _sampling(fields: Fields) -> dict[str, Any]:
    """OpenAI's options and Fireside's own go by the same names."""
    given, options = fields.left, declared(Sampling)
    if "max_completion_tokens" in given:
        if (limit := fields.take("max_completion_tokens", int)) < 1:
            raise ApiError("max_completion_tokens must be 1 or more.", "max_completion_tokens")
        given["max_tokens"] = limit
    if given.get("max_tokens") == -1:  # "No limit", as clients of llama.cpp say it.
        given["max_tokens"] = None
    if "seed" in given:  # Any integer is a seed there, even a negative one.
        given["seed"] = fields.take("seed", int) % (MAX_SEED + 1)
    if "logit_bias" in given:
        biases = fields.take("logit_bias", dict).items()
        given["logit_bias"] = [
            (int(it) if _TOKEN_ID.fullmatch(it) else it, by) for it, by in biases
        ]
    options |= {name: replace(options[name], domain=domain) for name, domain in _RANGES.items()}
    return {name: _clean(options[name], given.pop(name)) for name in list(given) if name in options}


def _clean(option: Option, value: object) -> Any:
    try:
        return replace(option, label=option.name).clean(value)
    except InputError as error:
        raise ApiError(str(error)[:300], option.name, "invalid_value") from error
