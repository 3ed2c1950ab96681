"""Running the HTTP server with Uvicorn, on a thread of its own."""

import asyncio
import errno
import socket
import threading
from concurrent.futures import Future

import uvicorn

from fireside.serving.access import is_loopback
from fireside.serving.routes import application
from fireside.serving.served_models import ServedModels
from fireside.values.errors import InputError
from fireside.values.listening import Listening


class Server:
    """Binds its port when it is made, so that errors show at once, and serves after `start`."""

    def __init__(self, served: ServedModels, where: Listening, key: str) -> None:
        self._served = served
        listener = self._listener = _bind(where, has_key=bool(key))
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"
        config = uvicorn.Config(
            application(served, key, where.origins, is_local=is_loopback(host)),
            http="h11",
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
        )
        self._uvicorn = _Uvicorn(config)
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._uvicorn.serve([listener])),
            name="fireside-server",
            daemon=True,
        )

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Stop listening and disconnect every client, which cancels their replies."""
        self._uvicorn.closing.set_result(None)
        if self._thread.is_alive():
            self._thread.join()
        self._listener.close()
        self._served.embeddings.close()
        self._served.images.close()


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.closing: Future[None] = Future()

    async def main_loop(self) -> None:
        """Sleep until closed. Uvicorn's own loop wakes ten times a second, even when idle."""
        await asyncio.wrap_future(self.closing)
        for listening in self.servers:
            listening.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _bind(where: Listening, *, has_key: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(where.host.strip("[]"), where.port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not (has_key or is_loopback(str(address[0]))):
            raise InputError(
                f"Other computers could reach {where.host}, so serving there needs an API key."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = _cause(error)
        raise InputError(f"Cannot listen on {where.host}, port {where.port}: {cause}.") from error


def _cause(error: OSError | UnicodeError) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "there is no such address"
    if error.errno == errno.EADDRINUSE:
        return "the port is already in use"
    # The error's own words, since `os.strerror` does not know the codes of Windows' sockets.
    return str(error.strerror or error).partition(" (while attempting")[0].rstrip(". ")
