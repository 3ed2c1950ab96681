"""How an option is declared. Flags, controls, validation and the manual all derive from that."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from fireside.values.domains import Domain, Many
from fireside.values.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Option:
    """One declared option: its default, its domain and the words that describe it."""

    name: str
    default: Any
    domain: Domain
    label: str
    summary: str
    slider: tuple[float, float] | None = None
    """The part of the range that people use, if a slider suits the option."""
    unset: str = ""
    """What `None` means, for an option that allows it."""
    unset_number: int | None = None
    """A number outside the domain that is read as `None`, as other programs spell it."""
    flag: str = ""
    """The command-line flag, if it is not the name with dashes."""
    plain_label: str = ""
    """What the window calls it, if `label` is a term of the field."""
    plain_summary: str = ""
    plain_unset: str = ""
    plain_choices: tuple[str, ...] = ()
    """What the window calls the names of a `Choice`, in their order."""

    @property
    def long_flag(self) -> str:
        return self.flag or "--" + self.name.replace("_", "-")

    def clean(self, value: object) -> Any:
        """Return the value in its standard form, or raise an `InputError` with the valid range."""
        try:
            return self._cleaned(value)
        except (ValueError, TypeError, OverflowError):
            raise self._invalid(value) from None

    def parse(self, text: str) -> Any:
        """Return the value that a person typed, checked."""
        try:
            return self._cleaned(self.domain.parse(text))
        except (ValueError, TypeError):
            raise self._invalid(text) from None

    def storable(self, value: Any) -> Any:
        """Return a clean value in a form that JSON can hold, and `clean` reads back."""
        if isinstance(self.domain, Many):
            return [self.domain.item.spell(item) for item in value]
        return list(value) if isinstance(value, tuple) else value

    def _cleaned(self, value: object) -> Any:
        is_unset = value is None or (type(value) is int and value == self.unset_number)
        return None if self.unset and is_unset else self.domain.clean(value)

    def _invalid(self, value: object) -> InputError:
        return InputError(f"{self.label} must be {self.domain.description}, not {value!r}.")


def option(default: Any, domain: Domain, label: str, summary: str, **more: Any) -> Any:
    """Declare a field of an `Options` dataclass. `more` are further fields of `Option`."""
    described = {"domain": domain, "label": label, "summary": summary, **more}
    return field(default=default, metadata=described)


@dataclass(frozen=True)
class Options:
    """Base of a group of options, which are checked when it is made."""

    def __post_init__(self) -> None:
        for name, each in declared(type(self)).items():
            object.__setattr__(self, name, each.clean(getattr(self, name)))


def declared(group: type[Options]) -> dict[str, Option]:
    """Return the options of a group, by field name."""
    return {
        each.name: Option(name=each.name, default=each.default, **each.metadata)
        for each in fields(group)
    }


def valid_among(group: type[Options], values: Mapping[str, object]) -> dict[str, Any]:
    """Return those of the values that `group` accepts, for sources that may be out of date."""
    options, valid = declared(group), {}
    for name, value in values.items():
        with suppress(KeyError, InputError):
            valid[name] = options[name].clean(value)
    return valid
