"""Talking to the Hugging Face hub.

huggingface_hub supplies the API, the token and the session. The transfer is done here, because its
own download throws away a partial file.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import httpx2
from huggingface_hub import HfApi, RepoFile, constants, errors, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, paginate  # type: ignore[attr-defined]

from fireside.values.errors import DownloadError

_UNSAFE_PATH = re.compile(r"^/|(^|/)\.\.(/|$)|[\\:]")


@dataclass(frozen=True)
class RemoteFile:
    name: str
    size: int
    identity: str
    """Changes whenever the content does."""
    sha256: str | None


class Repository:
    """A repository as it is now; later commits do not disturb a download."""

    def __init__(self, name: str) -> None:
        # Else the client reports on its environment, and fetches a list to do so.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        self.name = name
        self._api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
        with self.explaining_failure():
            self._commit = self._api.model_info(name, timeout=_timeout()).sha
            # `list_repo_tree` would wait for ever on a server that stalls.
            tree = f"{self._api.endpoint}/api/models/{name}/tree/{self._commit}"
            listed = paginate(tree, {"recursive": True}, build_hf_headers(), _timeout())
            entries = [RepoFile(**each) for each in listed if each["type"] == "file"]  # type: ignore[no-untyped-call]
        self.files = {
            each.path: RemoteFile(
                each.path, each.size, each.blob_id, each.lfs.sha256 if each.lfs else None
            )
            for each in entries
            if not _UNSAFE_PATH.search(each.path)
        }

    @contextmanager
    def reading(self, file: RemoteFile, start: int) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Yield where the server really starts, which is `start` or 0, and the bytes from there."""
        url = hf_hub_url(self.name, file.name, revision=self._commit, endpoint=self._api.endpoint)
        headers = build_hf_headers() | {"Accept-Encoding": "identity"}
        if start:
            headers["Range"] = f"bytes={start}-"
        with get_session().stream("GET", url, headers=headers, timeout=_timeout()) as response:
            if response.is_server_error:  # Worth another try, like a dropped connection.
                raise httpx2.ReadError(f"it answers with error {response.status_code}")
            hf_raise_for_status(response)
            resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
            yield (start if resumed else 0), response.iter_bytes()

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except errors.HfHubHTTPError as error:
            raise DownloadError(self._explain(error)) from error
        except errors.OfflineModeIsEnabled as error:
            raise DownloadError("Downloads are switched off by HF_HUB_OFFLINE.") from error
        except httpx2.HTTPError as error:
            raise DownloadError(
                f"Cannot reach {self._api.endpoint}: {str(error).rstrip('.') or 'no answer'}. "
                "Check the network and try again; a download resumes where it stopped."
            ) from error
        except errors.HFValidationError as error:
            raise DownloadError(f"{self.name} is not a valid repository name.") from error
        except ValueError as error:  # A hotel's sign-in page, for example.
            raise DownloadError(f"{self._api.endpoint} did not answer as the hub does.") from error

    def _explain(self, error: errors.HfHubHTTPError) -> str:
        status = error.response.status_code
        if isinstance(error, errors.GatedRepoError):
            return (
                f"{self.name} is gated. Accept its terms at {self._api.endpoint}/{self.name}, "
                "and set HF_TOKEN to your access token."
            )
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            return (
                f"{self.name} was not found on Hugging Face, or is not open to you "
                f"(HTTP {status}). Check the spelling; a private repository needs HF_TOKEN."
            )
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return "Hugging Face is limiting requests from this address. Try again in a while."
        return f"Hugging Face answered with error {status}. Try again later."


def _timeout() -> float:
    return constants.HF_HUB_DOWNLOAD_TIMEOUT
