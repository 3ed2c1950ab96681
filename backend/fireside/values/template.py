"""A template, and the facts about a vocabulary that rendering it needs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from fireside.values.errors import TemplateError
from fireside.values.text import well_formed

MAX_TEMPLATE_BYTES = 1_000_000


@dataclass(frozen=True)
class Template:
    """Turns a conversation into a prompt: Jinja if it holds `{{` or `{%`, else `%1`/`%2` text.

    `system` wraps the system prompt of a `%1`/`%2` template; left empty, it is derived from the
    text. `stop` lists reverse prompts beyond those that the text implies.
    """

    text: str
    _: KW_ONLY
    name: str = "custom"
    system: str = ""
    stop: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("text", "system"):
            object.__setattr__(self, name, well_formed(getattr(self, name)))
        if len(self.text.encode()) > MAX_TEMPLATE_BYTES:
            raise TemplateError("The template is over the limit of 1 MB.")
        object.__setattr__(self, "stop", reverse_prompts(self.stop))


@dataclass(frozen=True)
class Markup:
    """A vocabulary's control tokens as text: BOS, EOS, all of them, and those that end a reply."""

    bos: str = ""
    eos: str = ""
    specials: frozenset[str] = frozenset()
    end_tokens: frozenset[str] = frozenset()
    infill: tuple[str, ...] = ()
    """The fill-in-the-middle tokens, if it has all three: prefix, suffix and middle."""


def is_jinja(text: str) -> bool:
    """Return whether a template's text is Jinja, and not `%1`/`%2` text."""
    return "{{" in text or "{%" in text


def reverse_prompts(texts: str | Sequence[str]) -> tuple[str, ...]:
    """Return the distinct, non-empty stop strings. A lone string counts as one of them."""
    given = filter(None, [texts] if isinstance(texts, str) else texts)
    return tuple(dict.fromkeys(map(well_formed, given)))
