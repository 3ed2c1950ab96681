"""Access control: the API key, and `Host` and `Origin` checks that keep web pages out."""

import hmac
import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from fireside.serving.errors import ApiError


def is_loopback(host: str) -> bool:
    """Return whether a host name or address means this computer."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_source(headers: Headers, origins: Collection[str], *, is_local: bool) -> None:
    """Raise an `ApiError` if the request is from a page or an app that is not among `origins`.

    A web page can send requests to a loopback port, but the browser names the page in `Origin` or,
    after DNS rebinding, in `Host`. `is_local` says that the server listens on loopback.
    """
    host = headers.get("host", "")
    if is_local and not is_loopback(_name_in(host)):
        message = f"The Host {host!r} is not this computer. Use 127.0.0.1 or localhost."
        raise ApiError(message, code="foreign_host", status=403)
    for origin in headers.getlist("origin"):
        if origin != f"http://{host}" and origin not in origins:
            message = (
                f"The Origin {origin[:200]!r} is not allowed. If you trust it, name it with "
                "--allow-origin, or under Allowed origins in Fireside's Preferences."
            )
            raise ApiError(message, code="foreign_origin", status=403)


def check_key(headers: Headers, key: str) -> None:
    """Raise an `ApiError` unless the request has the key, or there is none."""
    scheme, _, given = headers.get("authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.strip().encode(), key.encode())
    if key and not (scheme.lower() == "bearer" and is_right):
        message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
        raise ApiError(message, code="invalid_api_key", status=401)


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
