"""How likely a model found each token of a reply, as that is kept with its message."""

import functools
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from fireside.values.logprobs import Alternative, Logprob

TextSection = Literal["reasoning", "answer"]
SECTIONS: tuple[TextSection, ...] = get_args(TextSection)
ALTERNATIVES = 5
"""How many of the likeliest tokens are asked for."""
_FORMAT_VERSION = 1
_DECIMALS = 3
_json = json.JSONEncoder(separators=(",", ":")).encode


class Token(NamedTuple):
    """A token, or several that share a character. Its ends count characters of its section."""

    start: int
    stop: int
    bytes: bytes
    logprob: float | None
    """`None` for what the user has typed."""
    packed_others: str
    """As `pack_alternatives` returns them. Few are ever looked at, and unpacking all is slow."""
    is_chosen: bool = False
    """Whether the user put it there, and not the sampler."""

    @property
    def others(self) -> list[Alternative]:
        """What might have stood in its place, likeliest first."""
        rows = json.loads(self.packed_others)
        return [Alternative(spelling.encode("latin-1"), *rest) for spelling, *rest in rows]


class Origin(NamedTuple):
    """Whose probabilities they are, and whether they were recorded as it wrote or scored later."""

    model: str
    is_recorded: bool


@dataclass
class _Content:
    history: int = 0
    origins: list[Origin] = field(default_factory=list)
    tokens: dict[TextSection, list[Token]] = field(
        default_factory=lambda: {each: [] for each in SECTIONS}
    )


class Probabilities:
    """A reply's tokens. Stored ones are unpacked on first use, and damaged ones count as none."""

    def __init__(self, packed: bytes = b"") -> None:
        self._packed = packed

    @classmethod
    def after(cls, history: int) -> "Probabilities":
        """Return an empty record for a reply to the messages that have this `history_digest`."""
        empty = cls()
        empty._content = _Content(history)
        return empty

    @property
    def history(self) -> int:
        return self._content.history

    @property
    def origins(self) -> tuple[Origin, ...]:
        """In order. A reply that was continued, or branched from, can have several."""
        return tuple(self._content.origins)

    @property
    def packed(self) -> bytes:
        self._packed = self._packed or _pack(self._content)
        return self._packed

    def tokens(self, section: TextSection) -> list[Token]:
        return self._content.tokens[section]

    def add(self, logprob: Logprob, origin: Origin, offset: int = 0) -> None:
        """Add the next token, unless it is markup. Its span counts from `offset`."""
        if logprob.section == "markup" or not logprob.span:
            return
        others = pack_alternatives(it for it in logprob.top_logprobs if it.bytes != logprob.bytes)
        start, stop = offset + logprob.span.start, offset + logprob.span.stop
        self.append(logprob.section, Token(start, stop, logprob.bytes, logprob.logprob, others))
        if origin not in self._content.origins:
            self._content.origins.append(origin)

    def append(self, section: TextSection, token: Token) -> None:
        tokens, self._packed = self.tokens(section), b""
        if tokens and token.start < tokens[-1].stop:
            token = _joined(tokens.pop(), token)
        tokens.append(token)

    def before(self, section: TextSection, place: int) -> "Probabilities":
        """Return a copy that ends at a place in the reasoning or in the answer."""
        copy = self.after(self.history)
        copy._content.origins += self.origins
        if section == "answer":
            copy.tokens("reasoning").extend(self.tokens("reasoning"))
        kept = copy.tokens(section)
        kept.extend(each for each in self.tokens(section) if each.start < place)
        if kept and kept[-1].stop > place:  # A typed word takes over the space that ends a token.
            kept[-1] = kept[-1]._replace(stop=place)
        return copy

    def covers(self, section: TextSection, text: str) -> bool:
        """Return whether all of a section's text, white space apart, has a token."""
        tokens = self.tokens(section)
        gaps = zip(
            (0, *(it.stop for it in tokens)), (*(it.start for it in tokens), None), strict=True
        )
        return not any(start != stop and text[start:stop].strip() for start, stop in gaps)

    @functools.cached_property
    def _content(self) -> _Content:
        try:
            return _unpack(self._packed)
        except (zlib.error, ValueError, TypeError, LookupError, AttributeError):
            return _Content()


def pack_alternatives(alternatives: Iterable[Alternative]) -> str:
    """Return alternatives as a `Token` holds them."""
    return _json(list(map(_row, alternatives)))


def history_digest(times: Iterable[float]) -> int:
    """Identify the messages before a reply by when they were made, which a copy of a chat keeps."""
    return zlib.crc32(repr([float(each) for each in times]).encode())


def _joined(first: Token, second: Token) -> Token:
    """An alternative to the second token becomes one to both, at their joint probability."""
    so_far = first.logprob or 0.0
    later = (
        replace(each, bytes=first.bytes + each.bytes, logprob=so_far + each.logprob)
        for each in second.others
        if not each.is_control
    )
    others = sorted((*first.others, *later), key=lambda each: -each.logprob)
    return first._replace(
        stop=max(first.stop, second.stop),
        bytes=first.bytes + second.bytes,
        logprob=so_far + (second.logprob or 0.0),
        packed_others=pack_alternatives(others[:ALTERNATIVES]),
    )


def _pack(content: _Content) -> bytes:
    data = {"version": _FORMAT_VERSION, "history": content.history, "origins": content.origins}
    rows = {section: _rows(tokens) for section, tokens in content.tokens.items()}
    return zlib.compress(_json(data | rows).encode())


def _unpack(packed: bytes) -> _Content:
    data = json.loads(zlib.decompress(packed))
    if data["version"] != _FORMAT_VERSION:
        raise ValueError("the probabilities are of another version")
    origins = [Origin(*each) for each in data["origins"]]
    return _Content(data["history"], origins, {each: _tokens(data[each]) for each in SECTIONS})


def _rows(tokens: list[Token]) -> list[list[Any]]:
    """Places are stored as distances, which repeat and so compress well."""
    rows, end = [], 0
    for start, stop, spelling, logprob, others, is_chosen in tokens:
        rounded = None if logprob is None else round(logprob, _DECIMALS)
        place = [start - end, stop - start]
        rows.append([*place, spelling.decode("latin-1"), rounded, others, is_chosen])
        end = stop
    return rows


def _row(other: Alternative) -> list[Any]:
    kind = [other.removed_by, other.is_control, other.is_end]
    return [other.bytes.decode("latin-1"), round(other.logprob, _DECIMALS), *kind]


def _tokens(rows: list[list[Any]]) -> list[Token]:
    tokens, end = [], 0
    for gap, length, spelling, logprob, others, is_chosen in rows:
        start, end = end + gap, end + gap + length
        tokens.append(Token(start, end, spelling.encode("latin-1"), logprob, others, is_chosen))
    return tokens
