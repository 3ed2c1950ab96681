"""The user's standing permissions to run a tool unasked."""

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.tools.toolbox import OfferedTool
from fireside.values.errors import StorageError

ALWAYS = ""
"""In place of a chat's id."""


@dataclass(frozen=True)
class Grant:
    """Lets the tool `key` run unasked in one chat, or `ALWAYS`, while it has this `digest`."""

    key: str
    digest: str
    chat: str = ALWAYS
    granted: float = field(default_factory=time.time, compare=False)

    def covers(self, tool: OfferedTool) -> bool:
        return (self.key, self.digest) == (tool.key, tool.digest)


class Grants:
    """`grants.json`. It is apart from the chats, so that no export, import or copy carries a grant.

    It is read at each question, so a grant that is withdrawn in a terminal ends in the window too.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._record = Record((folder or data_folder()) / "grants.json", 1)

    def listing(self) -> list[Grant]:
        """Return all grants, by tool. Here and in each change, a failure is a `StorageError`."""
        return sorted(self._parsed(self._record.read()), key=lambda it: (it.key, it.chat))

    def allows(self, tool: OfferedTool, chat: str) -> bool:
        """Return whether a tool may run unasked in a chat. An unreadable file allows none."""
        return not tool.needs_approval or any(it.covers(tool) for it in self._given(tool, chat))

    def has_lapsed(self, tool: OfferedTool, chat: str) -> bool:
        """Return whether a tool could run unasked in a chat, had it not changed."""
        return bool(self._given(tool, chat)) and not self.allows(tool, chat)

    def grant(self, tool: OfferedTool, chat: str) -> None:
        """Allow a tool in one chat, or `ALWAYS`. It replaces such a grant that has lapsed."""
        new = Grant(tool.key, tool.digest, chat)
        self._replace(lambda it: (it.key, it.chat) == (new.key, new.chat), new)

    def withdraw(self, *grants: Grant) -> None:
        self._replace(lambda it: it in grants)

    def forget_chat(self, chat: str) -> None:
        """Withdraw the grants of a chat that has been deleted."""
        if grants := [it for it in self.listing() if it.chat == chat != ALWAYS]:
            self.withdraw(*grants)

    def _given(self, tool: OfferedTool, chat: str) -> list[Grant]:
        try:
            return [it for it in self.listing() if it.key == tool.key and it.chat in (ALWAYS, chat)]
        except StorageError:
            return []

    def _replace(self, is_old: Callable[[Grant], bool], *new: Grant) -> None:
        def change(data: Json) -> None:
            kept = (each for each in self._parsed(data) if not is_old(each))
            data["grants"] = [dataclasses.asdict(each) for each in (*kept, *new)]

        self._record.update(change)

    def _parsed(self, data: Json) -> list[Grant]:
        try:
            return [
                Grant(it["key"] + "", it["digest"] + "", it["chat"] + "", float(it["granted"]))
                for it in data.get("grants", [])
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise self._record.set_aside() from error
