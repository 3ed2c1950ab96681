"""Reading a request's body. Every field is used, harmless, or refused by name."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from fireside.serving.refusal import RefusalError, unsupported
from fireside.values.errors import InputError
from fireside.values.format import Format
from fireside.values.messages import Message, Role
from fireside.values.options import declared
from fireside.values.request import TurnRequest
from fireside.values.sampling import MAX_SEED, Sampling
from fireside.values.template import Template

T = TypeVar("T")
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_KINDS = {
    str: "a string",
    bool: "true or false",
    int: "an integer",
    list: "an array",
    dict: "an object",
}
_RANGES = {"temperature": (0, 2), "frequency_penalty": (-2, 2), "presence_penalty": (-2, 2)}
# Labels for the caller's own books. No reply depends on them.
_HARMLESS = {"user", "metadata", "safety_identifier", "prompt_cache_key", "service_tier"}
# With these values, a field asks for nothing that is lacking.
_NEUTRAL: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("n", "best_of"), (1,)),
    **dict.fromkeys(("tools", "functions", "tool_calls", "annotations"), ([],)),
    **dict.fromkeys(("tool_choice", "function_call"), ("none", "auto")),
    **dict.fromkeys(("logprobs", "echo", "store", "include_obfuscation"), (False,)),
    "parallel_tool_calls": (True, False),
    "top_logprobs": (0,),
    "modalities": (["text"],),
    "suffix": ("",),
}
_COMPLETION_TOKENS = 16
_MOST_STOPS, _LONGEST_STOP = 64, 1000


@dataclass(frozen=True)
class Order:
    model: str
    turn: TurnRequest
    sampling: dict[str, Any]
    """What differs from the model's own."""
    streams: bool
    reports_usage: bool


class _Fields:
    """An object whose fields are taken one by one, so that none is overlooked."""

    def __init__(self, value: object, place: str = "") -> None:
        if not isinstance(value, dict):
            raise RefusalError(f"{place or 'The body'} must be a JSON object.", place or None)
        self.left = {name: each for name, each in value.items() if each is not None}
        self._place = place

    def param(self, name: str) -> str:
        return f"{self._place}.{name}" if self._place else name

    def take(self, name: str, kind: type[T], default: T | None = None) -> T:
        """With no `default`, the field is required."""
        value, param = self.left.pop(name, default), self.param(name)
        if value is None:
            raise RefusalError(f"{param} is required.", param, "missing_required_parameter")
        if type(value) is not kind:
            raise RefusalError(f"{param} must be {_KINDS[kind]}.", param, "invalid_type")
        return value

    def inner(self, name: str) -> "_Fields":
        return _Fields(self.left.pop(name, {}), self.param(name))

    def refuse_the_rest(self) -> None:
        for name, value in self.left.items():
            if name not in _HARMLESS and value not in _NEUTRAL.get(name, ()):
                raise unsupported(
                    f"this value of {self.param(name)}"
                    if name in ("n", "best_of")
                    else self.param(name),
                    self.param(name),
                )


def chat_order(body: object) -> Order:
    fields = _Fields(body)
    messages = enumerate(fields.take("messages", list))
    turn = TurnRequest(
        messages=tuple(_message(_Fields(each, f"messages[{at}]")) for at, each in messages),
        reasoning=_reasoning(fields),
    )
    if all(each.role == "system" for each in turn.messages):
        raise RefusalError("messages needs a message to reply to.", "messages")
    return _order(fields, turn, {})


def completion_order(body: object) -> Order:
    fields = _Fields(body)
    if isinstance(prompts := fields.left.get("prompt"), list):
        if len(prompts) != 1 or not isinstance(prompts[0], str):
            raise unsupported("several prompts at once, or token ids as a prompt", "prompt")
        fields.left["prompt"] = prompts[0]
    if fields.left.get("logprobs", False) is not False:  # Here, 0 asks for those of the reply.
        raise unsupported("logprobs", "logprobs")
    prompt = Message("user", fields.take("prompt", str), parse_special=True)
    turn = TurnRequest(messages=(prompt,), template=Template("%1"), is_plain_text=True)
    return _order(fields, turn, {"max_tokens": _COMPLETION_TOKENS})


def _order(fields: _Fields, turn: TurnRequest, defaults: dict[str, Any]) -> Order:
    streaming = fields.inner("stream_options")
    order = Order(
        model=fields.take("model", str, ""),
        turn=replace(
            turn, stop=_stops(fields), constraint=_format(fields.inner("response_format"))
        ),
        sampling=defaults | _sampling(fields),
        streams=fields.take("stream", bool, False),
        reports_usage=streaming.take("include_usage", bool, False),
    )
    streaming.refuse_the_rest()
    fields.refuse_the_rest()
    if order.turn.stop and order.turn.constraint:
        raise unsupported("stop together with a response_format", "stop")
    return order


def _message(fields: _Fields) -> Message:
    role = fields.take("role", str)
    if role not in _ROLES:
        raise unsupported(f"messages with the role {role!r}", fields.param("role"))
    if isinstance(fields.left.get("content"), list):
        parts, place = fields.take("content", list), fields.param("content")
        content = "\n".join(_text(_Fields(it, f"{place}[{at}]")) for at, it in enumerate(parts))
    else:
        content = fields.take("content", str, "" if role == "assistant" else None)
    content += fields.take("refusal", str, "")
    reasoning = fields.take("reasoning_content", str, "")
    fields.left.pop("parsed", None)  # OpenAI's client adds it to a reply that it has parsed.
    fields.refuse_the_rest()
    return Message(_ROLES[role], content, reasoning=reasoning)


def _text(part: _Fields) -> str:
    if (kind := part.take("type", str)) not in ("text", "refusal"):
        raise unsupported(f"content of the type {kind!r}; it reads only text", part.param("type"))
    return part.take(kind, str)


def _reasoning(fields: _Fields) -> bool | None:
    variables = fields.inner("chat_template_kwargs")
    wanted = (
        variables.take("enable_thinking", bool) if "enable_thinking" in variables.left else None
    )
    variables.refuse_the_rest()
    if (effort := fields.take("reasoning_effort", str, "")) not in ("", "none"):
        raise unsupported('any reasoning_effort but "none"', "reasoning_effort")
    return False if effort else wanted


def _stops(fields: _Fields) -> tuple[str, ...]:
    given = fields.left.pop("stop", [])
    stops = given if isinstance(given, list) else [given]
    are_short_texts = all(isinstance(each, str) and len(each) <= _LONGEST_STOP for each in stops)
    if len(stops) > _MOST_STOPS or not are_short_texts:
        limits = f"up to {_MOST_STOPS} strings, of up to {_LONGEST_STOP:,} characters"
        raise RefusalError(f"stop must be a string or {limits}.", "stop")
    return tuple(stops)


def _format(fields: _Fields) -> Format | None:
    kind, described = (
        fields.take("type", str, None if fields.left else "text"),
        fields.inner("json_schema"),
    )
    fields.refuse_the_rest()
    match kind:
        case "text":
            return None
        case "json_object":
            return Format.json_schema({"type": "object"})
        case "json_schema":
            return Format.json_schema(described.take("schema", dict))
    raise unsupported(f"a response_format of the type {kind!r}", "response_format.type")


def _sampling(fields: _Fields) -> dict[str, Any]:
    """OpenAI's options and Fireside's own go by the same names."""
    given, options = fields.left, declared(Sampling)
    if "max_completion_tokens" in given:
        if (limit := fields.take("max_completion_tokens", int)) < 1:
            raise RefusalError("max_completion_tokens must be 1 or more.", "max_completion_tokens")
        given["max_tokens"] = limit
    if "seed" in given:  # Any integer is a seed there, even a negative one.
        given["seed"] = fields.take("seed", int) % (MAX_SEED + 1)
    if "logit_bias" in given:
        biases = fields.take("logit_bias", dict).items()
        given["logit_bias"] = [
            (int(it) if it[:10].isdecimal() and len(it) < 10 else it, by) for it, by in biases
        ]
    chosen = {}
    for name in [each for each in given if each in options]:
        try:
            chosen[name] = options[name].clean(given.pop(name))
        except InputError as error:
            raise RefusalError(f"{name}: {str(error)[:300]}", name, "invalid_value") from error
        if name in _RANGES and not (low := _RANGES[name][0]) <= chosen[name] <= _RANGES[name][1]:
            raise RefusalError(
                f"{name} must be from {low} to {_RANGES[name][1]}.", name, "invalid_value"
            )
    return chosen
