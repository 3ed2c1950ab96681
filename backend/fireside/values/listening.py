"""Where the server listens."""

from dataclasses import dataclass

from fireside.values.domains import Named, whole
from fireside.values.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Listening(Options):
    """The address and port that the server binds."""

    host: str = option("127.0.0.1", Named(), "Address", "Any but this computer's own needs a key.")
    port: int = option(7345, whole(0, 65535), "Port", "0 takes any that is free.")
