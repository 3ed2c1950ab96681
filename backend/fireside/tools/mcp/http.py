"""A server at an address, over streamable HTTP, with a limit on what it may send."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from fireside.remote.connection import may_need_proxy
from fireside.tools.mcp import limits
from fireside.tools.mcp.config import ServerConfig, ServerError

_CONNECT_SECONDS = 15
_GOODBYE_SECONDS = 2


class HttpTransport:
    def __init__(self, config: ServerConfig, fail: Callable[[str], object]) -> None:
        self._config, self._fail = config, fail
        self._refusal = ""

    def explained(self, error: BaseException) -> str:
        """Name the cause without the address, which may hold a key."""
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            reason = str(error) or "It took too long"
            return f"Cannot connect to {httpx2.URL(self._config.url).host}. {reason.rstrip('.')}."
        if isinstance(error, httpx2.RequestError):
            return f"The connection to the server broke ({type(error).__name__})."
        if isinstance(error, MCPError):
            if str(error).startswith("SSE stream failed") and "byte limit" in str(error):
                return str(limits.too_large())
            if str(error).startswith("Unexpected content type"):
                return "The address answers, but not as an MCP server does."
            return self._refusal
        return ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        url = self._config.url
        headers = httpx2.Headers({name: it or "" for name, it in self._config.headers.items()})
        headers["Accept-Encoding"] = "identity"  # What is compressed could grow past any limit.
        async with (
            httpx2.AsyncClient(
                headers=headers,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                trust_env=may_need_proxy(url),
                event_hooks={"request": [_hurry_goodbye], "response": [self._inspect]},
            ) as client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=limits.MESSAGE_BYTES
            ) as streams,
        ):
            yield streams

    async def _inspect(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._refusal = _refusal(response)
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            raise ServerError("The server compresses its answers, though it was asked not to.")
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Limited(response.stream, self._fail)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, fail: Callable[[str], object]) -> None:
        self._stream, self._fail = stream, fail

    async def __aiter__(self) -> AsyncIterator[bytes]:
        length = 0
        async for chunk in self._stream:
            if (length := length + len(chunk)) > limits.MESSAGE_BYTES:
                self._fail(str(limits.too_large()))
                raise limits.too_large()
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _hurry_goodbye(request: httpx2.Request) -> None:
    if request.method == "DELETE":
        request.extensions["timeout"] = httpx2.Timeout(_GOODBYE_SECONDS).as_dict()


def _refusal(response: httpx2.Response) -> str:
    """Explain a status that the package reports only as "an error response"."""
    status = response.status_code
    if status in (401, 403):
        return (
            f"The server refused access (HTTP {status}). Check the key in its headers. "
            "Fireside cannot sign in through a browser."
        )
    if status in (404, 405) and "mcp-session-id" not in response.request.headers:
        if response.url.path.rstrip("/").endswith("/sse"):
            return (
                "This address seems to use the old SSE transport, which Fireside does not support. "
                "Use the server's streamable HTTP address, which often ends in /mcp."
            )
        return f"No MCP server answers at this address (HTTP {status}). It often ends in /mcp."
    if status == 429 or status > 500:
        return f"The server is busy or out of order (HTTP {status})."
    return ""
