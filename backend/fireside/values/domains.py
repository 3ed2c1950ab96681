"""The types of value that an option can take, with how each is checked, parsed and printed."""

import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fireside.values.text import well_formed


class Domain(ABC):
    """The set of values that an option accepts."""

    @property
    @abstractmethod
    def description(self) -> str:
        """Complete the sentence "It must be ..."."""

    @abstractmethod
    def clean(self, value: Any) -> Any:
        """Return the value in its standard form. Raise `ValueError` or `TypeError` if bad."""

    def parse(self, text: str) -> Any:
        """Convert text that a person typed. The caller must still pass the result to `clean`."""
        return text

    def spell(self, value: Any) -> str:
        """Return the text that `parse` reads as `value`."""
        return str(value)


@dataclass(frozen=True)
class Number(Domain):
    """A finite number within optional inclusive bounds. `whole` allows only integers."""

    low: float | None = None
    high: float | None = None
    whole: bool = False

    @property
    def description(self) -> str:
        noun = "a whole number" if self.whole else "a number"
        if self.low is None:
            return noun if self.high is None else f"{noun} up to {self.high:,}"
        return f"{noun} from {self.low:,} " + ("up" if self.high is None else f"to {self.high:,}")

    def clean(self, value: Any) -> float:
        _require(isinstance(value, int if self.whole else int | float) and type(value) is not bool)
        _require(isinstance(value, int) or math.isfinite(value))
        _require(self.low is None or value >= self.low)
        _require(self.high is None or value <= self.high)
        return int(value) if self.whole else float(value)

    def parse(self, text: str) -> float:
        return int(text) if self.whole else float(text)

    def spell(self, value: float) -> str:
        return f"{value:.2f}" if not self.whole and round(value, 2) == value else str(value)


def whole(low: int | None = None, high: int | None = None) -> Number:
    """Return the domain of the integers within these bounds."""
    return Number(low, high, whole=True)


class Switch(Domain):
    """A boolean."""

    description = "on or off"

    def clean(self, value: Any) -> bool:
        _require(isinstance(value, bool))
        return bool(value)

    def spell(self, value: bool) -> str:
        return "on" if value else "off"


@dataclass(frozen=True)
class Choice(Domain):
    """One of a fixed set of names."""

    names: tuple[str, ...]

    @property
    def description(self) -> str:
        return f"one of {', '.join(self.names)}"

    def clean(self, value: Any) -> str:
        _require(value in self.names)
        return str(value)


@dataclass(frozen=True)
class Order(Domain):
    """An ordered subset of `names`: the sampler chain. Python callers may add functions to it."""

    names: tuple[str, ...]

    @property
    def description(self) -> str:
        return f"some of {';'.join(self.names)}"

    def clean(self, value: Any) -> tuple[Any, ...]:
        stages = tuple(self.parse(value) if isinstance(value, str) else value)
        named = [stage for stage in stages if not callable(stage)]
        _require(set(named) <= set(self.names) and len(set(named)) == len(named))
        return stages

    def parse(self, text: str) -> list[str]:
        return re.findall(r"[^;,\s]+", text)

    def spell(self, value: tuple[str, ...]) -> str:
        return ";".join(value)


@dataclass(frozen=True)
class Many(Domain):
    """A list. Its items are typed one at a time, so `parse` and `spell` are the item's."""

    item: Domain

    @property
    def description(self) -> str:
        return f"a list, each item {self.item.description}"

    def clean(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, Mapping):
            value = value.items()
        items: Iterable[Any] = [value] if isinstance(value, str | os.PathLike) else value
        parsed = (self.item.parse(each) if isinstance(each, str) else each for each in items)
        return tuple(map(self.item.clean, parsed))

    def spell(self, value: Iterable[Any]) -> str:
        return " ".join(f"`{self.item.spell(each)}`".replace("\n", "\\n") for each in value)


@dataclass(frozen=True)
class Text(Domain):
    """A string that is not empty."""

    description = "some text"

    def clean(self, value: Any) -> str:
        _require(isinstance(value, str) and bool(value))
        return well_formed(value)


class Named(Domain):
    """A name or a path that is not empty, such as a model's or a host's."""

    description = "a name"

    def clean(self, value: Any) -> str:
        name = os.fspath(value)  # Not `well_formed`, which could change a file's name.
        _require(isinstance(name, str) and bool(name))
        return str(name)


class FilePath(Named):
    """The path of a file."""

    description = "a file's path"


class Bias(Domain):
    """A token, by id or by text, and what to add to its logit."""

    description = "a token's id or text and a signed number, as in 15043+1.5 or Hello-inf"

    def clean(self, value: Any) -> tuple[int | str, float]:
        token, amount = value
        token = Text().clean(token) if isinstance(token, str) else int(whole(0).clean(token))
        return token, amount if amount == -math.inf else Number(-1000, 1000).clean(amount)

    def parse(self, text: str) -> tuple[int | str, float]:
        match = re.fullmatch(r"(.+?)([+-](?:inf|[\d.]+))", text, re.DOTALL | re.ASCII)
        if match is None:
            raise ValueError
        return int(match[1]) if match[1].isdecimal() else match[1], float(match[2])

    def spell(self, value: tuple[int | str, float]) -> str:
        return f"{value[0]}{value[1]:+f}".rstrip("0").rstrip(".")


class ScaledFile(Domain):
    """A file and a scale factor, as for a LoRA adapter."""

    description = "a file, or FILE:SCALE with a scale from -10 to 10"

    def clean(self, value: Any) -> tuple[str, float]:
        path, scale = (value, 1) if isinstance(value, os.PathLike) else value
        return os.fspath(path), Number(-10, 10).clean(scale)

    def parse(self, text: str) -> tuple[str, float]:
        match = re.fullmatch(r"(.+):([+-]?[\d.]+)", text)
        return (match[1], float(match[2])) if match else (text, 1)

    def spell(self, value: tuple[str, float]) -> str:
        return f"{value[0]}:{value[1]:f}".rstrip("0").rstrip(".")


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError
