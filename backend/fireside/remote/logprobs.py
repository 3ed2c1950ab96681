"""Reading the log probabilities that a server sends, and telling when it refuses them."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fireside.remote.connection import Json
from fireside.values.errors import RemoteError
from fireside.values.logprobs import Alternative, Logprob

_IMPOSSIBLE = -9999.0
# No server says which tokens are markup. llama-server gives them no text.
_CONTROL = re.compile(rb"<\|.+\|>")
_END = re.compile(rb"|</s>|<eos>|<end_of_turn>|<\|(im_end|end|eot_id|endoftext|end_of_text)\|>")
# Some servers do not name the field that they refuse.
_REFUSAL = re.compile(r"log.?prob|answered with error (400|422)", re.IGNORECASE)


def may_refuse_logprobs(error: RemoteError) -> bool:
    """Return whether a request may have failed only because it asked for them."""
    return bool(_REFUSAL.search(str(error)))


def read_logprobs(choice: Json, count: int) -> Iterator[Logprob]:
    """Yield a chunk's tokens, with `count` alternatives. One that is malformed is passed over."""
    given = choice.get("logprobs")
    entries = given.get("content") or given.get("refusal") if isinstance(given, dict) else None
    for entry in entries if isinstance(entries, list) else ():
        with suppress(AttributeError, KeyError, OverflowError, TypeError, ValueError):
            top = sorted(entry.get("top_logprobs") or (), key=_logprob, reverse=True)
            yield Logprob(
                _own_bytes(entry, top), _logprob(entry), tuple(map(_alternative, top[:count]))
            )


def _own_bytes(entry: Json, top: list[Json]) -> bytes:
    """llama-server reports text that it has held back as one token, with the last one's figures."""
    given = _bytes(entry)
    own = next((_bytes(it) for it in top if "id" in it and it["id"] == entry.get("id")), given)
    if own != given:
        own.decode()  # The end of a character is no measure of all of it, so that is left out.
    return own


def _alternative(entry: Json) -> Alternative:
    data = _bytes(entry)
    is_end = bool(_END.fullmatch(data))
    is_control = is_end or bool(_CONTROL.fullmatch(data))
    return Alternative(data, _logprob(entry), is_control=is_control, is_end=is_end)


def _bytes(entry: Any) -> bytes:
    return bytes(list(entry.get("bytes") or entry["token"].encode()))


def _logprob(entry: Json) -> float:
    if math.isnan(value := float(entry["logprob"])):
        raise ValueError("not a number")
    return max(_IMPOSSIBLE, min(0.0, value))
