"""What `fireside run --logprobs` prints: JSON, or a table."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from fireside.values.logprobs import Alternative, Logprob
from fireside.values.text import spelled_out

_WIDEST_COLUMN = 20


def as_json(logprob: Logprob) -> dict[str, Any]:
    section = {} if logprob.section == "answer" else {"section": logprob.section}
    top = list(map(_fields, logprob.top_logprobs))
    return _fields(logprob) | {"top_logprobs": top} | section


def table(logprobs: Sequence[Logprob]) -> Iterator[str]:
    """Yield a line for each token: its probability, and then the likeliest tokens with theirs."""
    width = min(_WIDEST_COLUMN, max((len(_quoted(each)) for each in logprobs), default=0))
    for each in logprobs:
        top = ", ".join(f"{_quoted(it)} {_percent(it)}" for it in each.top_logprobs)
        yield f"{_quoted(each):{width}} {_percent(each):>6}   {top}".rstrip()


def _fields(token: Logprob | Alternative) -> dict[str, Any]:
    exact = {} if _is_text(token) else {"bytes": list(token.bytes)}
    return {"token": token.token, "logprob": token.logprob} | exact


def _is_text(token: Logprob | Alternative) -> bool:
    return token.token.encode() == token.bytes


def _quoted(token: Logprob | Alternative) -> str:
    if not _is_text(token):
        return f"<{token.bytes.hex(' ')}>"
    return spelled_out(json.dumps(token.token, ensure_ascii=False))


def _percent(token: Logprob | Alternative) -> str:
    return f"{math.exp(token.logprob):.1%}"
