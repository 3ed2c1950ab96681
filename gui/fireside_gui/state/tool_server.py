"""One of the user's MCP servers, as the window knows it."""

from typing import TYPE_CHECKING, Literal

from fireside.tools.toolbox import OfferedTool

if TYPE_CHECKING:
    from fireside.tools.mcp.config import ServerConfig, ServerTool
    from fireside.tools.mcp.connection import McpServer, State


class ToolServer:
    """It offers no tool, and never starts, until the user has confirmed its command."""

    def __init__(self, connection: "McpServer", *, is_trusted: bool) -> None:
        self.connection, self.is_trusted = connection, is_trusted
        self.to_confirm: ServerConfig | None = None
        """With its values from the keyring, once they have been read for the user to review."""
        self.was_stopped = False
        """Whether the user has stopped it. Only a call then starts it again."""
        self.offered: tuple[OfferedTool, ...] = ()
        self._listed: tuple[ServerTool, ...] = ()
        self.follow_list()

    @property
    def config(self) -> "ServerConfig":
        return self.connection.config

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def state(self) -> "State | Literal['unconfirmed']":
        return self.connection.state if self.is_trusted else "unconfirmed"

    @property
    def problem(self) -> str:
        return self.connection.problem

    def keys_among(self, keys: tuple[str, ...]) -> tuple[str, ...]:
        """Return the keys that are this server's, whether it lists their tools now or not."""
        return tuple(key for key in keys if key.startswith(f"{self.name}/"))

    def follow_list(self) -> bool:
        """Take in the server's list of tools. Return whether it has changed."""
        from fireside.tools.server_tools import offered_by

        listed = self.connection.tools if self.is_trusted else ()
        if listed is self._listed or listed == self._listed:
            return False
        self._listed, self.offered = listed, tuple(offered_by(self.connection))
        return True
