"""A request's JSON. Every field is used, harmless, or refused by name."""

from typing import TypeVar

from fireside.serving.errors import ApiError, unsupported

T = TypeVar("T")
_KINDS = {
    str: "a string",
    bool: "true or false",
    int: "an integer",
    list: "an array",
    dict: "an object",
}
# Labels for the caller's own books. No reply depends on them.
_HARMLESS = {
    "user",
    "metadata",
    "safety_identifier",
    "prompt_cache_key",
    "service_tier",
    "cache_control",
}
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


class Fields:
    """An object whose fields are taken one by one, so that none is overlooked."""

    def __init__(self, value: object, place: str = "") -> None:
        if not isinstance(value, dict):
            raise ApiError(f"{place or 'The body'} must be a JSON object.", place or None)
        self.left = {name: each for name, each in value.items() if each is not None}
        self._place = place

    def param(self, name: str) -> str:
        return f"{self._place}.{name}" if self._place else name

    def take(self, name: str, kind: type[T], default: T | None = None) -> T:
        """With no `default`, the field is required."""
        value, param = self.left.pop(name, default), self.param(name)
        if value is None:
            raise ApiError(f"{param} is required.", param, "missing_required_parameter")
        if type(value) is not kind:
            raise ApiError(f"{param} must be {_KINDS[kind]}.", param, "invalid_type")
        return value

    def inner(self, name: str) -> "Fields":
        return Fields(self.left.pop(name, {}), self.param(name))

    def refuse_the_rest(self) -> None:
        for name, value in self.left.items():
            if name not in _HARMLESS and value not in _NEUTRAL.get(name, ()):
                param = self.param(name)
                raise unsupported(f"{param} above 1" if name in ("n", "best_of") else param, param)
