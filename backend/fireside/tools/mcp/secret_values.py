"""Keeping a server's keys out of files and out of what is shown."""

import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

Values = Mapping[str, str | None]
HIDDEN = "•••"
REFERENCE = re.compile(r"\$\{(?:env:)?(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")
_ONLY_A_REFERENCE = re.compile(r"(Bearer )?\$\{(env:)?\w+\}")
_SECRET = r"[\w-]{0,40}(?:key|token|secret|password|passwd|authorization)"
_SECRET_NAME = re.compile(r"key|token|secret|pass|credential|auth|cookie|(\b|_)pat\b", re.I)
_SECRET_FLAG = re.compile(rf"--(?P<name>{_SECRET})", re.I)
_PASSWORD = re.compile(r"://[^/:@\s]*:(?P<value>[^/@\s]+)@")
_SECRETS_IN_TEXT = (
    re.compile(rf"^(?:--)?(?P<name>{_SECRET})(?:=|: ?(?:Bearer )?)(?P<value>.+)", re.I),
    re.compile(rf"[?&](?P<name>{_SECRET})=(?P<value>[^&#\s]+)", re.I),
    _PASSWORD,
)
# A path is no key, and what could be part of a shell's command must stay in sight.
_NOT_A_KEY = re.compile(r"^[-/~.]|^\w:[/\\]|[\s;|&<>`(]|\$\{")
_SHORTEST_KEY, _SHORTEST_VALUE = 4, 8


def is_reference(value: str) -> bool:
    """Return whether a value only names an environment variable, and so is no secret itself."""
    return bool(_ONLY_A_REFERENCE.fullmatch(value))


def shown(name: str, value: str | None) -> str:
    """Return a variable's value for the user to review, without a key or a password."""
    if value is None or (_SECRET_NAME.search(name) and not is_reference(value)):
        return HIDDEN
    return Redactor(_embedded(value))(value)


def moved_out(args: tuple[str, ...], url: str, env: Values) -> tuple[tuple[str, ...], str, Values]:
    """Move keys such as those of `--api-key KEY` and `?token=KEY` into variables."""
    variables = dict(env)

    def reference(name: str, value: str) -> str:
        if not value or _NOT_A_KEY.search(value):
            return value
        name = name.strip("-").upper().replace("-", "_")
        while name in variables:
            name += f"_{len(variables)}"
        variables[name] = value
        return f"${{{name}}}"

    def replace(found: re.Match[str]) -> str:
        start, end = (at - found.start() for at in found.span("value"))
        name = found.groupdict().get("name", "password")
        return found[0][:start] + reference(name, found["value"]) + found[0][end:]

    def without_keys(text: str, before: str = "") -> str:
        if flag := _SECRET_FLAG.fullmatch(before):
            text = reference(flag["name"], text)
        for pattern in _SECRETS_IN_TEXT:
            text = pattern.sub(replace, text)
        return text

    return tuple(map(without_keys, args, ("", *args))), without_keys(url), variables


class Redactor:
    """Replaces secrets in a text, also where they are spelled for JSON or for an address."""

    def __init__(self, secrets: Iterable[str]) -> None:
        lines = {line.strip() for each in secrets for line in each.splitlines()}
        spellings = {
            spelling
            for each in lines
            for spelling in (each, json.dumps(each)[1:-1], quote(each, safe=""), unquote(each))
            if len(spelling) >= _SHORTEST_KEY
        }
        self._secrets = sorted(spellings, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for each in self._secrets:
            text = text.replace(each, HIDDEN)
        return text


def keys_among(values: Values) -> list[str]:
    """Return the values that are surely secret. Others, such as a folder, may be in a result."""
    given = {name: value for name, value in values.items() if value}
    named = [value for name, value in given.items() if _SECRET_NAME.search(name)]
    tokens = [each.partition(" ")[2] for each in named if re.match("(?i)(bearer|basic) ", each)]
    embedded = [each for value in given.values() for each in _embedded(value)]
    return [each for each in (*named, *tokens, *embedded) if each.lower() not in ("true", "false")]


def possible_keys_among(values: Values) -> list[str]:
    """Return all values that are long enough to be secret."""
    long = (each for each in values.values() if each and len(each) >= _SHORTEST_VALUE)
    return [*keys_among(values), *long]


def _embedded(value: str) -> list[str]:
    return [found["value"] for each in _SECRETS_IN_TEXT for found in each.finditer(value)]
