"""One request to a server, which Stop ends at any moment. No message here holds the key."""

import asyncio
import ipaddress
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2

from fireside.remote.service import Service
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import RemoteError
from fireside.values.wording import duration

Json = dict[str, Any]
CONNECT_SECONDS = 10
_POLL_SECONDS = 0.02
_LONGEST_EVENT = 20_000_000
_LONGEST_COMPLAINT = 400


class Connection:
    def __init__(self, service: Service, key: str, cancel: Cancel) -> None:
        self.patience: float = CONNECT_SECONDS
        """Seconds of silence that count as a stall. A listener may change it."""
        self._service, self._key, self._cancel = service, key, cancel
        self._heard = 0.0

    def request(self, route: str, body: Json | None, listen: Callable[[Json], object]) -> bool:
        """Pass on each object of the answer. Return whether the server said that it was over."""
        host = self._service.host
        try:
            return asyncio.run(self._watch(route, body, listen))
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            cause = str(error) if "SSL" in str(error) else "nothing answers there"
            raise self.failure(f"Cannot reach {host}: {cause}. Is the server running?") from None
        except httpx2.HTTPError:
            raise self.broken() from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, httpx2.InvalidURL):
            message = f"{self._service.address} did not answer as an OpenAI-compatible server does."
            raise self.failure(message) from None

    def broken(self) -> RemoteError:
        return self.failure(f"The connection to {self._service.host} broke off.")

    def failure(self, message: str) -> RemoteError:
        message = message.replace(self._key, "[the key]") if self._key else message
        return RemoteError(message[:_LONGEST_COMPLAINT])

    async def _watch(self, route: str, body: Json | None, listen: Callable[[Json], object]) -> bool:
        clock = asyncio.get_running_loop().time
        task, self._heard = asyncio.create_task(self._talk(route, body, listen)), clock()
        while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
            raise_if_set(self._cancel)  # Leaving cancels the task, which hangs up.
            if clock() - self._heard > self.patience:
                silence = duration(self.patience)
                raise self.failure(f"{self._service.host} has sent nothing for {silence}.")
        return task.result()

    async def _talk(self, route: str, body: Json | None, listen: Callable[[Json], object]) -> bool:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        content = body and json.dumps(body, ensure_ascii=False).encode(errors="replace")
        timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
        address = f"{self._service.address}/{route}"
        async with (
            httpx2.AsyncClient(timeout=timeout, trust_env=_may_need_proxy(address)) as client,
            client.stream(
                "POST" if body else "GET", address, content=content or None, headers=headers
            ) as response,
        ):
            if not response.is_success:
                raise self._refusal(response, await _all_of(response))
            if "event-stream" not in response.headers.get("content-type", ""):
                listen(self._checked(await _all_of(response)))
                return True
            async for data in self._events(response):
                if data == b"[DONE]":
                    return True
                listen(self._checked(data))
        return False

    async def _events(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        """Not `aiter_lines`, which also breaks at the U+2028 that a reply may hold."""
        unfinished = b""
        async for chunk in response.aiter_bytes():
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            if len(unfinished) > _LONGEST_EVENT:
                raise ValueError("an endless line")
            for line in lines:
                raise_if_set(self._cancel)
                if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()):
                    self._heard = asyncio.get_running_loop().time()
                    yield data

    def _checked(self, data: bytes) -> Json:
        answer: Json = json.loads(data.decode(errors="replace"))
        if answer.get("error"):
            raise self.failure(f"{self._service.host} failed: {_complaint(data)}")
        return answer

    def _refusal(self, response: httpx2.Response, data: bytes) -> RemoteError:
        host, status = self._service.host, response.status_code
        if status == 401:
            problem = "does not take this key" if self._key else "needs an API key"
            return self.failure(f"{host} {problem}. Add the server again, with the right one.")
        if response.is_redirect:  # Following it could send the chat somewhere else.
            return self.failure(
                f"{host} points to {response.headers['location']}. Add that instead."
            )
        return self.failure(f"{host} answered with error {status}. {_complaint(data)}".strip())


async def _all_of(response: httpx2.Response) -> bytes:
    data = b""
    async for chunk in response.aiter_bytes():
        if len(data := data + chunk) > _LONGEST_EVENT:
            raise ValueError("an endless answer")
    return data


def _complaint(data: bytes) -> str:
    with suppress(ValueError, AttributeError):
        answer = json.loads(data)
        error = answer.get("error") or answer
        return str(
            error if isinstance(error, str) else error.get("message") or error.get("detail") or ""
        )
    return ""


def _may_need_proxy(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith((".local", ".lan"))
