"""The user's MCP servers: how to reach each, whether it may run, and its last known tools."""

import json
import secrets
from dataclasses import asdict, replace
from typing import Any

from fireside.files import keys
from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.tools.mcp.config import ServerConfig, ServerTool
from fireside.tools.mcp.secret_values import is_reference
from fireside.values.errors import InputError, StorageError

NO_KEYRING = (
    "This system offers no keyring, so the server's variables and headers are kept only until "
    "you quit."
)
_FORMAT_VERSION = 1
_KINDS = ("env", "headers")


class ServerStore:
    """Only `save`, `remove` and `with_secrets` use the keyring, which may ask for a password."""

    def __init__(self) -> None:
        self._servers = Record(data_folder() / "mcp-servers.json", _FORMAT_VERSION)
        self._tools = Record(data_folder() / "mcp-tools.json", _FORMAT_VERSION)

    def servers(self) -> list[ServerConfig]:
        """Return the servers, with None for each value that is in the keyring."""
        return [_config(name, entry) for name, entry in self._entries().items()]

    def save(self, config: ServerConfig, replacing: str = "") -> bool:
        """Add or change a server. Return whether all its values will survive a restart.

        `replacing` is its former name. A value that is None stays as it was.
        """
        entries, former = self._entries(), replacing or config.name
        if former != config.name and config.name in entries:
            raise InputError(f"There is already a server named {config.name}.")
        old = entries.get(former)
        entry = _entry(config, old["id"] if old else secrets.token_hex(8))
        if old and _is_trusted(config, old):
            entry["trusted"] = config.digest
        kept = [
            keys.put(key, json.dumps(value))
            for key, (kind, name) in _keyring_names(entry).items()
            if (value := getattr(config, kind)[name]) is not None
        ]

        def change(data: Json) -> None:
            servers = data.get("servers", {}).items()
            renamed = {config.name if name == former else name: each for name, each in servers}
            data["servers"] = renamed | {config.name: entry}

        self._servers.update(change)
        for key in _keyring_names(old).keys() - _keyring_names(entry).keys() if old else ():
            keys.forget(key)
        return all(kept)

    def remove(self, name: str) -> None:
        if entry := self._entries().get(name):
            self._servers.update(lambda data: data["servers"].pop(name, None))
            for key in _keyring_names(entry):
                keys.forget(key)
            self._tools.update(lambda data: data.pop(entry["id"], None))

    def with_secrets(self, config: ServerConfig) -> ServerConfig:
        """Fill in the values from the keyring. One that it does not have stays None."""
        entry = self._entries().get(config.name)
        values: dict[str, Any] = {kind: dict(getattr(config, kind)) for kind in _KINDS}
        for key, (kind, name) in _keyring_names(entry).items() if entry else ():
            if values[kind].get(name, "") is None:
                values[kind][name] = _secret(key)
        return replace(config, **values)

    def is_trusted(self, config: ServerConfig) -> bool:
        """Return whether the user has agreed to run exactly this."""
        entry = self._entries().get(config.name)
        return entry is not None and _is_trusted(config, entry)

    def trust(self, config: ServerConfig) -> None:
        """Record that the user has seen the description of a saved server, and agreed."""

        def change(data: Json) -> None:
            entry = data.get("servers", {}).get(config.name)
            if entry is None or not _is_same(config, entry):
                raise InputError(f"{config.name} has changed since it was shown. Review it again.")
            entry["trusted"] = config.digest

        self._servers.update(change)

    def known_tools(self, config: ServerConfig) -> tuple[ServerTool, ...]:
        """Return the tools that this command listed when it last ran."""
        try:
            known = self._tools.read()[self._entries()[config.name]["id"]]
            tools = known["tools"] if known["digest"] == config.digest else ()
            return tuple(ServerTool(**each) for each in tools)
        except (KeyError, TypeError, StorageError):
            return ()  # The server will list them again.

    def remember_tools(self, config: ServerConfig, tools: tuple[ServerTool, ...]) -> None:
        if entry := self._entries().get(config.name):
            known = {"digest": config.digest, "tools": list(map(asdict, tools))}
            self._tools.update(lambda data: data.update({entry["id"]: known}))

    def _entries(self) -> dict[str, Json]:
        entries: dict[str, Json] = self._servers.read().get("servers", {})
        try:
            for name, entry in entries.items():
                _entry(_config(name, entry), entry["id"])
        except (AttributeError, KeyError, TypeError, InputError) as error:
            raise self._servers.set_aside() from error
        return entries


def _config(name: str, entry: Json) -> ServerConfig:
    fields = ("command", "args", "cwd", "url", *_KINDS)
    return ServerConfig(name, **{each: entry[each] for each in fields})


def _entry(config: ServerConfig, identifier: str) -> Json:
    entry: Json = {"id": identifier} | asdict(config)
    del entry["name"]
    for kind in _KINDS:
        entry[kind] = {
            name: value if value == "" or (value and is_reference(value)) else None
            for name, value in entry[kind].items()
        }
    return entry


def _keyring_names(entry: Json) -> dict[str, tuple[str, str]]:
    return {
        f"mcp/{entry['id']}/{kind}/{name}": (kind, name)
        for kind in _KINDS
        for name, value in entry[kind].items()
        if value is None
    }


def _secret(key: str) -> str | None:
    """Values are stored as JSON, since they may hold line breaks and any letter."""
    stored = keys.get(key)
    return str(json.loads(stored)) if stored else None


def _is_trusted(config: ServerConfig, entry: Json) -> bool:
    return entry.get("trusted") == config.digest and _is_same(config, entry)


def _is_same(config: ServerConfig, entry: Json) -> bool:
    if _config(config.name, entry).digest != config.digest:
        return False
    keyring_names = {place: key for key, place in _keyring_names(entry).items()}
    return all(
        value == (_secret(key) if (key := keyring_names.get((kind, name))) else entry[kind][name])
        for kind in _KINDS
        for name, value in getattr(config, kind).items()
        if value is not None
    )
