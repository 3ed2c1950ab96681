"""Fetching a server's tools. One that is faulty is left out, so that the others can be used."""

import json
from typing import Any

import anyio
from mcp import Client
from mcp.client import MCPMessage, SendNext

from fireside.formats.calls import check_parameters
from fireside.tools.mcp import limits
from fireside.tools.mcp.config import ServerError, ServerTool, ToolList
from fireside.tools.toolbox import valid_name
from fireside.values.cancel import Cancel
from fireside.values.errors import FormatError, InputError
from fireside.values.tools import Tool
from fireside.values.wording import size

_AS_LISTED = "fireside/inputSchema"


async def fetch_tools(client: Client) -> ToolList:
    """`client` must have `spare_schemas` as middleware."""
    listed, cancel = await _all_pages(client), Cancel()
    try:
        return await anyio.to_thread.run_sync(_checked, listed, cancel, abandon_on_cancel=True)
    finally:
        cancel.set()


async def spare_schemas(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """The package refuses a whole list for one malformed schema, so pass that on in `_meta`."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
        return result
    return result | {"tools": [_spared(each) for each in tools if isinstance(each, dict)]}


def _spared(tool: dict[str, Any]) -> dict[str, Any]:
    schema = tool.get("inputSchema") or {}
    # The package reads the properties, to learn which arguments go into HTTP headers too.
    properties = schema.get("properties") if isinstance(schema, dict) else None
    named = properties.items() if isinstance(properties, dict) else ()
    outline = {name: each for name, each in named if isinstance(each, dict)}
    return {
        "name": tool.get("name"),
        "description": str(tool.get("description") or tool.get("title") or ""),
        "inputSchema": {"type": "object", "properties": outline},
        "_meta": {_AS_LISTED: schema},
    }


async def _all_pages(client: Client) -> list[ServerTool]:
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, ServerTool] = {}
    cursor, length = None, 0
    for _ in range(limits.TOOL_LIST_PAGES):
        page = await client.list_tools(cursor=cursor)
        for each in page.tools:
            assert each.meta
            tool = ServerTool(each.name, each.description or "", each.meta[_AS_LISTED])
            tools.setdefault(tool.name, tool)
            length += len(tool.name) + len(tool.description) + len(json.dumps(tool.schema))
        if length > limits.TOOL_LIST_BYTES:
            raise ServerError(
                f"The server's list of tools is over the limit of {size(limits.TOOL_LIST_BYTES)}."
            )
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ServerError(f"The server's list of tools has over {limits.TOOL_LIST_PAGES} pages.")


def _checked(tools: list[ServerTool], cancel: Cancel) -> ToolList:
    """The engine refuses a whole request for one tool whose schema it cannot use."""
    usable, faults = [], []
    for each in tools:
        try:
            check_parameters(Tool(valid_name(each.name), parameters=each.schema), cancel)
        except (InputError, FormatError) as error:
            faults.append(f"A tool is left out. {error}")
        else:
            usable.append(each)
    return ToolList(tuple(usable), tuple(faults))
