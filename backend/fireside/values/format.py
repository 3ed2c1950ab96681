"""Constrained generation: the built-in formats, and the protocol for a constraint of your own."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, Self, get_args, runtime_checkable

from fireside.values.errors import FormatError
from fireside.values.text import well_formed

Kind = Literal["json", "json_schema", "regex", "choice", "gbnf", "lark"]
MAX_FORMAT_BYTES = 1_000_000
MAX_DEPTH = 100
_INSTRUCTIONS: dict[Kind, str] = {
    "json": "Reply with JSON only.",
    "json_schema": "Reply only with JSON that follows this schema:\n{}",
    "regex": "Reply only with text that matches this regular expression:\n{}",
    "choice": "Reply with exactly one of these:\n{}",
    "gbnf": "Reply only with text that follows this grammar:\n{}",
    "lark": "Reply only with text that follows this grammar:\n{}",
}


@runtime_checkable
class Constraint(Protocol):
    """A constraint of your own, which says at each step which tokens may be sampled.

    Pass one as `constraint` to `Model.stream` or `Model.reply`. It is never given an end-of-
    generation token: those are allowed whenever `is_complete` is true.
    """

    def start(self, tokens: Sequence[bytes]) -> None:
        """Begin a new document. `tokens` is what each token prints, by its id."""

    def allowed(self) -> Iterable[int]:
        """Return the ids of the tokens that may come next."""

    def accept(self, token: int) -> bool:
        """Add a token to the document, or return false to reject it."""

    def is_complete(self) -> bool:
        """Return whether the document may end here."""


@dataclass(frozen=True)
class Format:
    """A built-in constraint on a reply: JSON, a JSON Schema, a pattern, choices or a grammar.

    Make one with a class method, such as `Format.json_schema`, and pass it as `constraint` to
    `Model.stream` or `Model.reply`. Tokens that would break the format are masked before sampling.
    """

    kind: Kind
    text: str = ""
    _: KW_ONLY
    root: str = ""
    choices: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise FormatError(f"A format is one of {', '.join(get_args(Kind))}, not {self.kind!r}.")
        texts = (self.text, self.root, *self.choices)
        if not all(isinstance(each, str) for each in texts):
            raise FormatError("A format must be given as text.")
        text, root, *choices = cleaned = list(map(well_formed, texts))
        if sum(len(each.encode()) for each in cleaned) > MAX_FORMAT_BYTES:
            raise FormatError("The format is over the limit of 1 MB.")
        for name, value in (("text", text), ("root", root), ("choices", tuple(choices))):
            object.__setattr__(self, name, value)

    @classmethod
    def json(cls) -> Self:
        """Any JSON object or array."""
        return cls("json")

    @classmethod
    def json_schema(cls, schema: str | bool | Mapping[str, Any]) -> Self:
        """JSON that follows a schema, given as JSON text or as Python values."""
        try:
            text = schema if isinstance(schema, str) else json.dumps(schema, ensure_ascii=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise FormatError(f"The schema is not JSON: {error}.") from error
        return cls("json_schema", text)

    @classmethod
    def regex(cls, pattern: str) -> Self:
        """Text that matches a regular expression from its start to its end."""
        return cls("regex", pattern)

    @classmethod
    def choice(cls, choices: Iterable[str]) -> Self:
        """Exactly one of the given strings."""
        return cls("choice", choices=(choices,) if isinstance(choices, str) else tuple(choices))

    @classmethod
    def gbnf(cls, grammar: str, root: str = "root") -> Self:
        """Text that follows a grammar in llama.cpp's GBNF, starting at the rule `root`."""
        return cls("gbnf", grammar, root=root)

    @classmethod
    def lark(cls, grammar: str, root: str = "start") -> Self:
        """Text that follows a grammar in llguidance's Lark, starting at the rule `root`."""
        return cls("lark", grammar, root=root)

    @property
    def instruction(self) -> str:
        """A description of the format to put in the prompt, since masking does not explain it."""
        return _INSTRUCTIONS[self.kind].format("\n".join(self.choices) or _brief(self))


def is_json(kind: str) -> bool:
    """Return whether formats of this kind produce JSON."""
    return kind in ("json", "json_schema")


def is_blank_grammar(constraint: Format | Constraint | None) -> bool:
    """Return whether this is a grammar with no text. As in llama.cpp, that means no constraint."""
    if not isinstance(constraint, Format):
        return False
    return constraint.kind in ("gbnf", "lark") and not constraint.text.strip()


def _brief(of: Format) -> str:
    """Return the source for a prompt. JSON goes on one line, as the reply must, to save tokens."""
    try:
        return (
            json.dumps(json.loads(of.text), ensure_ascii=False)
            if is_json(of.kind)
            else of.text.strip()
        )
    except (ValueError, RecursionError):
        return of.text
