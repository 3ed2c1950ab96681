"""HTTP requests to an OpenAI-compatible server, which can be cancelled at any moment."""

import asyncio
import ipaddress
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2

from fireside.remote.service import Service
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import RemoteError
from fireside.values.text import well_formed
from fireside.values.wording import duration

Json = dict[str, Any]
CONNECT_SECONDS = 10
_POLL_SECONDS = 0.02
_MAX_EVENT_BYTES = 20_000_000
_MAX_ERROR_LENGTH = 400


class Connection:
    """Sends a request and reads its JSON or event stream. No error message quotes the key."""

    def __init__(self, service: Service, key: str, cancel: Cancel) -> None:
        self.patience: float = CONNECT_SECONDS
        """Seconds without data before the request fails. `on_object` may change it."""
        self._service, self._key, self._cancel = service, key, cancel
        self._last_data_at = 0.0

    def request(self, route: str, body: Json | None, on_object: Callable[[Json], object]) -> bool:
        """POST `body`, or GET without one, and pass each JSON object received to `on_object`.

        Return whether the response was complete: a plain body, or a stream that ended in `[DONE]`.
        """
        host = self._service.host
        try:
            return asyncio.run(self._run_with_timeout(route, body, on_object))
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            cause = str(error) if "SSL" in str(error) else "nothing answers there"
            raise self.failure(f"Cannot reach {host}: {cause}. Is the server running?") from None
        except httpx2.HTTPError:
            raise self.broken() from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, httpx2.InvalidURL):
            message = f"{self._service.address} did not answer as an OpenAI-compatible server does."
            raise self.failure(message) from None

    def broken(self) -> RemoteError:
        """Return the error for a response that ended too early."""
        return self.failure(f"The connection to {self._service.host} broke off.")

    def failure(self, message: str) -> RemoteError:
        """Return an error with the key masked, since a server may quote it."""
        message = message.replace(self._key, "[the key]") if self._key else message
        return RemoteError(message[:_MAX_ERROR_LENGTH])

    async def _run_with_timeout(
        self, route: str, body: Json | None, on_object: Callable[[Json], object]
    ) -> bool:
        clock = asyncio.get_running_loop().time
        task, self._last_data_at = asyncio.create_task(self._send(route, body, on_object)), clock()
        while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
            raise_if_set(self._cancel)  # `asyncio.run` then cancels the task, which disconnects.
            if clock() - self._last_data_at > self.patience:
                silence = duration(self.patience)
                raise self.failure(f"{self._service.host} has sent nothing for {silence}.")
        return task.result()

    async def _send(
        self, route: str, body: Json | None, on_object: Callable[[Json], object]
    ) -> bool:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        content = body and well_formed(json.dumps(body, ensure_ascii=False))
        timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
        address = f"{self._service.address}/{route}"
        async with (
            httpx2.AsyncClient(timeout=timeout, trust_env=may_need_proxy(address)) as client,
            client.stream(
                "POST" if body else "GET", address, content=content or None, headers=headers
            ) as response,
        ):
            if not response.is_success:
                raise self._http_error(response, await _read_body(response))
            if "event-stream" not in response.headers.get("content-type", ""):
                on_object(self._parse(await _read_body(response)))
                return True
            async for event in httpx2.EventSource(response, _MAX_EVENT_BYTES):
                raise_if_set(self._cancel)
                if (data := event.data.strip()) == "[DONE]":
                    return True
                if data:  # An empty event only keeps the connection open, and is no progress.
                    self._last_data_at = asyncio.get_running_loop().time()
                    on_object(self._parse(data))
        return False

    def _parse(self, data: str) -> Json:
        answer: Json = json.loads(data)
        if answer.get("error"):
            raise self.failure(f"{self._service.host} failed: {_error_message(data)}")
        return answer

    def _http_error(self, response: httpx2.Response, data: str) -> RemoteError:
        host, status = self._service.host, response.status_code
        if status == 401:
            problem = "does not take this key" if self._key else "needs an API key"
            return self.failure(f"{host} {problem}. Add the server again, with the right one.")
        if response.is_redirect:  # Following it could send the chat somewhere else.
            return self.failure(
                f"{host} points to {response.headers['location']}. Add that instead."
            )
        return self.failure(f"{host} answered with error {status}. {_error_message(data)}".strip())


async def _read_body(response: httpx2.Response) -> str:
    data = ""
    async for chunk in response.aiter_text():
        if len(data := data + chunk) > _MAX_EVENT_BYTES:
            raise ValueError("the response is too long")
    return data


def _error_message(data: str) -> str:
    with suppress(ValueError, AttributeError):
        answer = json.loads(data)
        error = answer.get("error") or answer
        return str(
            error if isinstance(error, str) else error.get("message") or error.get("detail") or ""
        )
    return ""


def may_need_proxy(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith((".local", ".lan"))
