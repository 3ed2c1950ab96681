"""An MCP server's tools, as a toolbox takes them."""

import functools
from contextlib import suppress

from fireside.tools.mcp.connection import McpServer
from fireside.tools.toolbox import OfferedTool
from fireside.values.errors import InputError


def offered_by(server: McpServer) -> list[OfferedTool]:
    """Return the tools that it last listed, but for any whose arguments are not an object."""
    config, offered = server.config, []
    for each in server.tools:
        run = functools.partial(server.call, each.name, as_defined=each)
        with suppress(InputError):
            definition = (each.name, each.description, each.schema)
            offered.append(OfferedTool.of(config.name, *definition, run, origin=config.digest))
    return offered
