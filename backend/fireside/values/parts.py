"""The parts that a message can hold besides its own text."""

import hashlib
from dataclasses import dataclass, field

from fireside.values.errors import InputError
from fireside.values.text import well_formed


@dataclass(frozen=True)
class Text:
    """A paragraph that the model gets before the message's own text, such as an instruction."""

    text: str
    size: int = field(init=False, repr=False, compare=False)
    """The length of `text` in bytes of UTF-8."""

    def __post_init__(self) -> None:
        text = checked_text(self.text, "A text part")
        vars(self).update(text=text, size=len(text.encode()))

    def for_model(self) -> str:
        """Return the part as it stands in the prompt."""
        return self.text


@dataclass(frozen=True)
class Document:
    """The text of an attached file. `note` tells the user what of the file is not in `text`."""

    name: str
    text: str = field(compare=False)  # `digest` stands for it, so that comparing is cheap.
    note: str = ""
    digest: str = field(init=False, repr=False)
    """The SHA-256 of `text` as UTF-8, under which the database stores it."""
    size: int = field(init=False, repr=False, compare=False)
    """The length of `text` in bytes of UTF-8."""

    def __post_init__(self) -> None:
        for name in ("name", "text", "note"):
            vars(self)[name] = checked_text(getattr(self, name), f"A document's {name}")
        data = self.text.encode()
        vars(self).update(digest=hashlib.sha256(data).hexdigest(), size=len(data))

    def for_model(self) -> str:
        """Return the part as it stands in the prompt. Saved prompt caches depend on this layout."""
        text = self.text.removesuffix("\n")
        return f'File: {self.name}\n"""\n{text}\n"""'


Part = Text | Document


def checked_text(value: object, what: str) -> str:
    """Return a string without lone surrogates. Any other type is an `InputError` about `what`."""
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {type(value).__name__}.")
    return well_formed(value)
