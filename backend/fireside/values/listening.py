"""Where the server listens, and which web pages and apps it admits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fireside.values.domains import Domain, Many, Named, whole
from fireside.values.errors import InputError
from fireside.values.options import Options, option

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?|file://")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Origin(Domain):
    """One origin, spelled as a browser sends it. `*` and `null` would admit any web page."""

    description = "a scheme and a host with no path, such as http://localhost:3000 or app://name"

    def clean(self, value: Any) -> str:
        scheme, mark, host = str.lower(value).strip().partition("://")
        origin = scheme + mark + host.removesuffix("/").removesuffix(_DEFAULT_PORTS.get(scheme, ""))
        if not _ORIGIN.fullmatch(origin):
            raise InputError(f"An origin is {self.description}, not {value!r}.")
        return origin


@dataclass(frozen=True, kw_only=True)
class Listening(Options):
    """The address and port that the server binds, and the origins that may use it."""

    host: str = option("127.0.0.1", Named(), "Address", "Any but this computer's own needs a key.")
    port: int = option(7345, whole(0, 65535), "Port", "0 takes any that is free.")
    origins: Sequence[str] = option(
        (),
        Many(Origin()),
        "Allowed origins",
        "Web pages and desktop apps that may use it, such as http://localhost:3000 or "
        "app://obsidian.md. All others are refused.",
        flag="--allow-origin",
    )
