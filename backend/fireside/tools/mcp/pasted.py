"""Reading the JSON that a server's README, or another app's settings, gives for a server."""

import json
import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from fireside.tools.mcp.config import ServerConfig, split_command
from fireside.values.errors import InputError
from fireside.values.wording import size

MAX_CHARACTERS = 100_000
_SECTIONS = ("mcpServers", "mcp_servers", "servers", "context_servers", "mcp")
_ADDRESSES = ("url", "serverUrl", "httpUrl")
_TRANSPORTS = ("", "stdio", "local", "http", "streamablehttp", "remote")
_FENCED = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)
_STARTS_WITH_A_MEMBER = re.compile(r'(?:\s|//[^\n]*+)*+"[^"\n]*"\s*:')
_STRING_OR_COMMENT = re.compile(r"""//.*|/\*(?s:.*?)(\*/|\Z)|(["'])(\\.|(?!\2)[^\\\n])*+\2?""")
_SINGLE_BACKSLASH = re.compile(r"""\b[A-Za-z]:\\|\\[^"'/bfnrtu]""")
_OF_AN_EDITOR = re.compile(r"\$\{(input:[^}]*|workspace\w+|userHome|pathSeparator)\}")
_TYPOGRAPHIC = str.maketrans("“”„", '"""')


def parse_servers(text: str) -> list[ServerConfig]:
    """Return the servers in pasted text. An error never quotes it, since it may hold keys."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text is over the limit of {size(MAX_CHARACTERS)}.")
    servers = [_server(name, entry) for name, entry in _entries(_parsed(text))]
    if not servers:
        raise InputError(
            'The text names no server. It should look like {"mcpServers": {"NAME": '
            '{"command": "…", "args": […]}}}, or have a "url" in place of the command.'
        )
    names = [each.name for each in servers]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two servers are named {twice}.")
    return servers


def _parsed(text: str) -> object:
    import json5

    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if fenced := _FENCED.search(text):
        text = "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1]
    if not text.strip():
        return None
    if '"' not in text:
        text = text.translate(_TYPOGRAPHIC)
    if _STARTS_WITH_A_MEMBER.match(text):
        text = f"{{{text}\n}}"
    text = text.rstrip().removesuffix(",")
    _check_backslashes(text)
    try:
        # A number stays as it was written, since it ends up as an argument or a variable.
        return json5.loads(
            text, object_pairs_hook=_object, parse_float=str, parse_int=lambda text, **_: text
        )
    except RecursionError:
        raise InputError("The text is nested too deeply to be a server's JSON.") from None
    except ValueError as error:
        place = re.search(r":(\d+) .* column (\d+)", str(error), re.DOTALL)
        where = f" at line {place[1]}, column {place[2]}" if place else ""
        raise InputError(
            f"The text is not valid JSON{where}. Look for a missing comma, quotation mark or "
            "bracket, and for “...” where something was left out."
        ) from None


def _check_backslashes(text: str) -> None:
    """JSON5 would silently drop the single backslashes of a Windows path."""
    for found in _STRING_OR_COMMENT.finditer(text):
        if found[0][0] != "/" and _SINGLE_BACKSLASH.search(found[0].replace("\\\\", "/")):
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"Line {line} has a path with single backslashes. "
                "In JSON, write each as \\\\ or as /."
            )


def _object(pairs: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise InputError(f"The text gives “{name}” twice, with different values.")
    return found


def _entries(data: object) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(data, list):
        for each in data:
            yield from _entries(each)
    elif isinstance(data, dict):
        sections = [data[key] for key in _SECTIONS if key in data and not _is_entry(data[key])]
        if _is_entry(data):
            yield data.get("name", ""), data
        elif sections:
            for section in sections:
                yield from _section_entries(section)
        else:
            yield from ((name, each) for name, each in data.items() if _is_entry(each))


def _section_entries(section: object) -> Iterator[tuple[str, dict[str, Any]]]:
    """Here every member is meant as a server, so one that is incomplete is not passed over."""
    if not isinstance(section, dict) or any(
        key in section and not _is_entry(section[key]) for key in _SECTIONS
    ):
        yield from _entries(section)
        return
    for name, entry in section.items():
        if isinstance(entry, dict):
            yield name, entry
        elif not name.startswith(("_", "$", "//")):
            raise InputError(f"The entry of {name} must be an object, with a command or a url.")


def _is_entry(data: object) -> bool:
    return isinstance(data, dict) and any(
        isinstance(data.get(key), str | list) for key in ("command", *_ADDRESSES)
    )


def _server(name: str, entry: dict[str, Any]) -> ServerConfig:
    url = next((entry[key] for key in _ADDRESSES if entry.get(key)), "")
    words = _command_words(name or "the server", entry)
    name = name or _name_for(words, url)
    _check_supported(name, entry)
    return ServerConfig(
        name,
        command=words[0] if words else "",
        args=tuple(words[1:]),
        env=_values(name, entry, "environment") | _values(name, entry, "env"),
        cwd=entry.get("cwd") or "",
        url=url,
        headers=_values(name, entry, "headers"),
    )


def _command_words(name: str, entry: dict[str, Any]) -> list[str]:
    command, args = entry.get("command") or [], entry.get("args") or []
    if isinstance(command, str):
        # A path may hold spaces. Anything else with spaces is a whole command line.
        is_path = re.match(r"[^\s\"']*[/\\]", command) and not re.search(r" [-/~]", command)
        command = [command] if is_path else split_command(command)
    if isinstance(args, str):
        args = split_command(args)
    if not (isinstance(command, list) and isinstance(args, list)):
        raise InputError(f"The command of {name} must be text, and its args a list.")
    return [_scalar(each, f"An argument of {name}") for each in command and (*command, *args)]


def _values(name: str, entry: dict[str, Any], key: str) -> dict[str, str]:
    values = entry.get(key) or {}
    if not isinstance(values, dict):
        raise InputError(f'The {key} of {name} must be an object, such as {{"NAME": "value"}}.')
    return {
        each: _scalar(value, f"The value of {each}")
        for each, value in values.items()
        if value is not None
    }


def _scalar(value: object, what: str) -> str:
    if not isinstance(value, str | bool):
        raise InputError(f"{what} must be text or a number.")
    return value if isinstance(value, str) else json.dumps(value)


def _check_supported(name: str, entry: dict[str, Any]) -> None:
    given = entry.get("type") or entry.get("transport") or entry.get("transportType") or ""
    transport = re.sub("[-_ ]", "", str(given).lower())
    if transport == "sse":
        raise InputError(
            f"{name} uses the old SSE transport, which Fireside does not support. Use the "
            'server\'s streamable HTTP address, which often ends in /mcp, with "type": "http".'
        )
    if transport not in _TRANSPORTS:
        raise InputError(f'The type of {name} must be "stdio" or "http".')
    if entry.get("envFile"):
        raise InputError(f'Fireside does not read the envFile of {name}. Put its values in "env".')
    if placeholder := _OF_AN_EDITOR.search(json.dumps(entry)):
        raise InputError(
            f"{name} holds {placeholder[0]}, which only an editor fills in. "
            "Put the value in its place."
        )


def _name_for(words: list[str], url: object) -> str:
    """Name an entry that has no name after its host, or its package or script."""
    if words:
        word = next((each for each in words[1:] if not each.startswith("-")), words[0])
        is_named = re.fullmatch(r"[\w@./\\-]+", word) and words[1:2] in ([word], ["-y"], ["-m"])
        return PureWindowsPath(word if is_named else words[0]).stem.partition("@")[0][:64]
    try:
        return (urlsplit(str(url)).hostname or "server")[:64]
    except ValueError:
        return "server"
