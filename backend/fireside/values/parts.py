"""The parts that a message can hold besides its own text."""

import bisect
import copy
import hashlib
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

from fireside.values.sources import Sources
from fireside.values.text import checked_text
from fireside.values.tools import CutCall, ToolCall, ToolResult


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
    _: KW_ONLY
    pages: tuple[int, ...] = field(default=(), repr=False, compare=False)
    """Where each page or slide begins in `text`. Empty for a file that has none."""
    encoding: str = field(default="", compare=False)
    """What a text file was decoded as. Empty for a format that states its own."""
    path: str = field(default="", compare=False)
    """Where the file was on this computer. It is never exported, nor imported."""
    is_searched: bool = False
    """Whether it was too long for the context, so that the model gets `Sources` in its place."""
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
        if self.is_searched:
            return f"File: {self.name} (too long to show in full)"
        text = self.text.removesuffix("\n")
        return f'File: {self.name}\n"""\n{text}\n"""'

    def page_at(self, offset: int) -> int | None:
        """Return the number, from 1, of the page that holds a character of `text`."""
        return max(1, bisect.bisect(self.pages, offset)) if self.pages else None

    def with_search(self, is_searched: bool) -> Self:
        """Return it with `is_searched` set, without hashing its text again."""
        if is_searched == self.is_searched:
            return self
        changed = copy.copy(self)
        vars(changed).update(is_searched=is_searched)
        return changed


@dataclass(frozen=True)
class Image:
    """A picture as `read_image` gives it: an upright, opaque PNG or JPEG file with no metadata.

    `note` tells the user what of the original is not in `data`.
    """

    name: str
    data: bytes = field(repr=False, compare=False)
    width: int
    height: int
    note: str = ""
    digest: str = field(init=False, repr=False)
    """The SHA-256 of `data`, under which the database stores it."""

    def __post_init__(self) -> None:
        for name in ("name", "note"):
            vars(self)[name] = checked_text(getattr(self, name), f"A picture's {name}")
        vars(self).update(digest=hashlib.sha256(self.data).hexdigest())

    @property
    def media_type(self) -> str:
        return "image/png" if self.data.startswith(b"\x89PNG") else "image/jpeg"

    @property
    def suffix(self) -> str:
        return ".png" if self.media_type == "image/png" else ".jpg"

    def for_model(self) -> str:
        """Return what stands in the prompt of a model that cannot see."""
        return f"Picture: {self.name} (you cannot see it)"


TextPart = Text | Document | Sources | Image
"""The parts that stand in the prompt before the message's own text. Each has a form as text."""
Part = TextPart | ToolCall | CutCall | ToolResult
