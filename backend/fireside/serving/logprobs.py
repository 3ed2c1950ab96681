"""Log probabilities in the two forms of OpenAI's API."""

from collections.abc import Sequence

from fireside.serving.schema import Json
from fireside.values.logprobs import Alternative, Logprob


def as_entries(logprobs: Sequence[Logprob]) -> list[Json]:
    """Return the form of chat completions and responses."""
    return [_entry(it) | {"top_logprobs": list(map(_entry, it.top_logprobs))} for it in logprobs]


def as_columns(logprobs: Sequence[Logprob], prompt: str) -> Json:
    """Return the form of `/v1/completions`, whose offsets count from the start of the prompt."""
    return {
        "tokens": list(map(_name, logprobs)),
        "token_logprobs": [each.logprob for each in logprobs],
        "top_logprobs": list(map(_by_name, logprobs)),
        "text_offset": [len(prompt) + each.span.start for each in logprobs],
    }


def _entry(token: Logprob | Alternative) -> Json:
    text = token.bytes.decode(errors="backslashreplace")
    return {"token": text, "logprob": token.logprob, "bytes": list(token.bytes)}


def _name(token: Logprob | Alternative) -> str:
    try:
        return token.bytes.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in token.bytes)


def _by_name(chosen: Logprob) -> dict[str, float]:
    """The chosen token is always there. Of two others that are spelled alike, the likelier is."""
    named: dict[str, float] = {}
    for each in chosen.top_logprobs:
        named.setdefault(_name(each), each.logprob)
    return named | {_name(chosen): chosen.logprob}
