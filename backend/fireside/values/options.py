"""How an option is declared. Flags, controls, validation and the manual all derive from that."""

import math
import typing
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from fireside.values.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Option:
    name: str
    kind: type
    default: Any
    label: str
    summary: str
    low: float | None = None
    high: float | None = None
    slider: tuple[float, float] | None = None
    """The part of the range that people use, if a slider suits the option."""
    unset: str = ""
    """What `None` means, for an option that allows it."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def allowed(self) -> str:
        """Return the range in words."""
        noun = "a whole number" if self.kind is int else "a number"
        if self.low is None:
            return noun if self.high is None else f"{noun} up to {self.high:,}"
        if self.high is None:
            return f"{noun} from {self.low:,} up"
        return f"{noun} from {self.low:,} to {self.high:,}"

    def check(self, value: object) -> None:
        if not (self._allows(value) or (value is None and self.unset)):
            raise InputError(f"{self.label} must be {self.allowed}, not {value!r}.")

    def parse(self, text: str) -> Any:
        """Return the value that a person typed, checked."""
        value: object = text
        with suppress(ValueError):
            value = self.kind(text)
        self.check(value)
        return value

    def _allows(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
        if isinstance(value, float) and (self.kind is int or not math.isfinite(value)):
            return False
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)


def option(default: Any, label: str, summary: str, **limits: Any) -> Any:
    """Declare a field of an `Options` dataclass. `limits` are further fields of `Option`."""
    return field(default=default, metadata={"label": label, "summary": summary, **limits})


@dataclass(frozen=True)
class Options:
    """Base of a group of options, which are checked when it is made."""

    def __post_init__(self) -> None:
        for each in declared(type(self)).values():
            each.check(getattr(self, each.name))


def declared(group: type[Options]) -> dict[str, Option]:
    return {
        each.name: Option(
            name=each.name,
            kind=typing.cast(type, (typing.get_args(each.type) or [each.type])[0]),
            default=each.default,
            **each.metadata,
        )
        for each in fields(group)
        if each.metadata
    }
