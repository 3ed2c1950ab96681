"""What the window calls tools, their servers, and a server's states."""

from fireside.tools.builtin.catalogue import SERVER, TITLES
from fireside_gui.documents.names import shortened
from fireside_gui.state.tool_server import ToolServer

_LONGEST_NAME = 80
_STATES = {
    "unconfirmed": "Not confirmed",
    "stopped": "Stopped",
    "starting": "Starting…",
    "ready": "Running",
    "failed": "Failed",
}


def tool_title(key: str, server: str) -> str:
    return TITLES.get(key) or shortened(key.removeprefix(f"{server}/"), _LONGEST_NAME)


def server_title(name: str) -> str:
    return "Built in" if name == SERVER else name


def state_of(server: ToolServer) -> str:
    return "Connected" if server.state == "ready" and server.config.url else _STATES[server.state]
