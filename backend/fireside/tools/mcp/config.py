"""How to reach an MCP server, and the tools that it lists."""

import hashlib
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from fireside.tools.mcp.secret_values import HIDDEN, Values, is_reference, moved_out, shown
from fireside.values.errors import FiresideError, InputError
from fireside.values.text import checked_text, spelled_out

_LONGEST_NAME = 64
_VARIABLE = re.compile(r"[^=\s]+")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class ServerError(FiresideError):
    """An MCP server cannot be started or reached, or has stopped answering."""


@dataclass(frozen=True)
class ServerTool:
    """A tool in its server's own words."""

    name: str
    description: str
    schema: Mapping[str, Any] = field(hash=False)


@dataclass(frozen=True)
class ToolList:
    """The tools of a server that can be used, and what is wrong with each of the others."""

    usable: tuple[ServerTool, ...]
    faults: tuple[str, ...]


@dataclass(frozen=True)
class ServerConfig:
    """A program to run or an address to connect to.

    A value of `env` or `headers` is None while it is in the keyring. A key that is plain to see
    in `args` or `url` is moved to `env`, and `${NAME}` stands in its place.
    """

    name: str
    command: str = ""
    args: tuple[str, ...] = ()
    env: Values = field(default_factory=dict, repr=False, hash=False)
    cwd: str = ""
    url: str = ""
    headers: Values = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        for name in ("name", "command", "cwd", "url"):
            vars(self)[name] = _text(getattr(self, name), f"A server's {name}").strip()
        args = tuple(_text(each, f"An argument of {self.name}") for each in self.args)
        self._check_name()
        self._check_target()
        env = self._checked(self.env, "variable", _VARIABLE)
        headers = self._checked(self.headers, "header", _HEADER)
        for name, value in headers.items():
            headers[name] = value = value and value.strip()
            if value and not (value.isascii() and value.isprintable()):
                raise InputError(f"The header {name} holds characters that no header has.")
        args, url, variables = moved_out(args, self.url, env)
        vars(self).update(args=args, url=url, env=variables, headers=headers)

    @property
    def description(self) -> str:
        """The command line or the address, and below it all else that the server is given."""
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        lines = [self.url or join([self.command, *self.args])]
        lines += [f"Folder: {self.cwd}"] if self.cwd else []
        lines += (f"{name}={shown(name, value)}" for name, value in self.env.items())
        lines += (
            f"{name}: {value if value and is_reference(value) else HIDDEN}"
            for name, value in self.headers.items()
        )
        return "\n".join(map(spelled_out, lines))

    @property
    def digest(self) -> str:
        """Changes with all but the name and the secret values, so it is safe to store."""
        parts = (self.command, self.args, self.cwd, self.url)
        text = json.dumps([*parts, sorted(self.env), sorted(self.headers)])
        return hashlib.sha256(text.encode()).hexdigest()

    def _check_name(self) -> None:
        if not self.name:
            raise InputError("The server needs a name.")
        if len(self.name) > _LONGEST_NAME or not self.name.isprintable():
            raise InputError(f"A server's name is one line of up to {_LONGEST_NAME} characters.")
        if self.name == "builtin":
            raise InputError("The name builtin belongs to Fireside's own tools. Choose another.")

    def _check_target(self) -> None:
        if not self.command and not self.url:
            raise InputError(f"{self.name} needs a command to run or a url to connect to.")
        if self.command and self.url:
            raise InputError(f"{self.name} has both a command and a url. Remove one of them.")
        if self.url and not _is_web_address(self.url):
            raise InputError(
                f"The url of {self.name} must be an address that begins with http:// or https://."
            )

    def _checked(
        self, values: Values, kind: str, pattern: re.Pattern[str]
    ) -> dict[str, str | None]:
        # A name that is wrong is not quoted, since it may be a whole `NAME=key`.
        if not all(pattern.fullmatch(_text(name, f"A {kind}'s name")) for name in values):
            raise InputError(f"A {kind} of {self.name} has a name that no {kind} can have.")
        return {
            name: None if value is None else _text(value, f"The {kind} {name}")
            for name, value in values.items()
        }


def split_command(line: str) -> list[str]:
    """Split a command line as it is typed in this system's terminal."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape, words.quotes = "", '"'
    try:
        return list(words)
    except ValueError as error:
        raise InputError("The command has a quotation mark that is never closed.") from error


def _text(value: object, what: str) -> str:
    if "\0" in (text := checked_text(value, what)):
        raise InputError(f"{what} holds a null character.")
    return text


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_host and parts.scheme in ("http", "https") and not re.search(r"\s", url)
