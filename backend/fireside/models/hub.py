"""HTTP requests to the Hugging Face hub.

huggingface_hub supplies the token, the session and the errors. Its own download functions are not
used, since they discard a partial file and cannot be cancelled while they wait out a rate limit.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import httpx2
from huggingface_hub import constants, errors, get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, parse_ratelimit_headers  # type: ignore[attr-defined]

from fireside.files import keys
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import DownloadError, GatedError
from fireside.values.events import OnProgress, Progress
from fireside.values.wording import duration

TOKEN_NAME = "Hugging Face"
T = TypeVar("T")
_MAX_WAIT, _DEFAULT_WAIT = 330, 5  # The hub counts requests over five minutes.
_MAX_RETRIES = 3
_POLL_SECONDS = 0.05


class Hub:
    """A client of the hub whose waits can be cancelled and are reported as progress."""

    def __init__(self, cancel: Cancel, progress: OnProgress) -> None:
        # With telemetry on, huggingface_hub makes an extra request and describes this computer.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        self.endpoint = (os.environ.get("HF_ENDPOINT") or constants.ENDPOINT).rstrip("/")
        self._cancel, self._progress = cancel, progress
        self._token = keys.get(TOKEN_NAME)

    def page(self, address: str, query: Mapping[str, Any] | None = None) -> tuple[Any, str]:
        """Return the JSON of an API response, and the address of its next page, if any."""

        def get() -> httpx2.Response:
            headers = self._headers(address)
            response = get_session().get(address, params=query, headers=headers, timeout=_timeout())
            hf_raise_for_status(response)
            return response

        response = self.within_rate_limit(get)
        return response.json(), response.links.get("next", {}).get("url", "")

    @contextmanager
    def reading(self, address: str, start: int) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Request a file from byte `start`. Yield the offset granted (that or 0) and the chunks."""
        headers = self._headers(address) | {"Accept-Encoding": "identity"}
        if start:
            headers["Range"] = f"bytes={start}-"
        with get_session().stream("GET", address, headers=headers, timeout=_timeout()) as response:
            if response.is_server_error:  # Worth another try, like a dropped connection.
                raise httpx2.ReadError(f"it answers with error {response.status_code}")
            hf_raise_for_status(response)
            resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
            yield (start if resumed else 0), response.iter_bytes()

    def within_rate_limit(self, request: Callable[[], T]) -> T:
        """Make a request, waiting as long as a rate limit asks."""
        for _ in range(_MAX_RETRIES):
            raise_if_set(self._cancel)
            try:
                return request()
            except errors.HfHubHTTPError as error:
                is_limited = error.response.status_code == HTTPStatus.TOO_MANY_REQUESTS
                if not is_limited or (seconds := _wait_asked(error.response)) > _MAX_WAIT:
                    raise
            for second in range(seconds):
                self._progress(Progress("wait", second, seconds))
                self.pause(1)
        return request()

    def pause(self, seconds: float) -> None:
        """Sleep, but raise `CancelledError` as soon as the work is cancelled."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            raise_if_set(self._cancel)
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def explaining_failure(self, repository: str = "") -> Iterator[None]:
        """Turn the errors of hub requests into a `DownloadError` for the user."""
        try:
            yield
        except errors.HfHubHTTPError as error:
            raise self._explain(error, repository) from error
        except errors.OfflineModeIsEnabled as error:
            raise DownloadError("Downloads are switched off by HF_HUB_OFFLINE.") from error
        except httpx2.HTTPError as error:
            raise DownloadError(
                f"Cannot reach {self.endpoint}: {str(error).rstrip('.') or 'no answer'}. "
                "Check the network and try again; a download resumes where it stopped."
            ) from error
        except errors.HFValidationError as error:
            raise DownloadError(f"{repository} is not a valid repository name.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:  # A captive portal, say.
            raise DownloadError(f"{self.endpoint} did not answer as the hub does.") from error

    def _headers(self, address: str) -> dict[str, str]:
        is_the_hub = address.startswith(f"{self.endpoint}/")  # Only the hub gets the token.
        return build_hf_headers(token=(self._token or None) if is_the_hub else False)

    def _explain(self, error: errors.HfHubHTTPError, repository: str) -> DownloadError:
        status = error.response.status_code
        # A rejected token would make every request fail, even for public repositories.
        if status == HTTPStatus.UNAUTHORIZED and self._token:
            keys.forget(TOKEN_NAME)
            cause = "Hugging Face did not take your token, so it has been forgotten."
            return (
                GatedError(cause, repository, self.endpoint) if repository else DownloadError(cause)
            )
        if isinstance(error, errors.GatedRepoError):
            cause = f"{repository} is gated: its makers ask you to accept their terms first."
            more = " Your token does not open it yet." * (status == HTTPStatus.FORBIDDEN)
            return GatedError(cause + more, repository, self.endpoint)
        if repository and status in (401, 403, 404):
            return DownloadError(
                f"{repository} was not found on Hugging Face, or is not open to you "
                f"(HTTP {status}). Check the spelling; a private repository needs HF_TOKEN."
            )
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return DownloadError(
                "Hugging Face is limiting requests from this address. "
                f"Try again in {duration(_wait_asked(error.response))}."
            )
        return DownloadError(f"Hugging Face answered with error {status}. Try again later.")


def _wait_asked(response: httpx2.Response) -> int:
    if limit := parse_ratelimit_headers(response.headers):
        return int(limit.reset_in_seconds)
    stated = response.headers.get("Retry-After", "")
    return int(stated) if stated.isdecimal() else _DEFAULT_WAIT


def _timeout() -> float:
    return constants.HF_HUB_DOWNLOAD_TIMEOUT
