"""How long a server may take, and how much it may send."""

from fireside.tools.mcp.config import ServerError
from fireside.values.wording import size

START_SECONDS = 120.0
"""Long enough for `npx` or `uvx` to download a server."""
CALL_SECONDS = 120.0
"""Counted from the call, or from its last report of progress."""
LONGEST_CALL_SECONDS = 1800.0
MESSAGE_BYTES = 8_000_000
TOOL_LIST_BYTES = 2_000_000
TOOL_LIST_PAGES = 200


def too_large() -> ServerError:
    return ServerError(f"The server's answer is over the limit of {size(MESSAGE_BYTES)}.")
