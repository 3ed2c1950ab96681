"""Decoding the pictures of requests, off the server's thread and only once each."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fireside.readers.images import image_from
from fireside.serving.errors import ApiError
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError
from fireside.values.openai_content import ReadImage, file_in
from fireside.values.parts import Image
from fireside.values.wording import size

T = TypeVar("T")
MAX_IMAGES, MAX_DECODED_BYTES = 500, 200_000_000
_MOST_REMEMBERED = 4 * MAX_IMAGES
_NOT_DECODED = Image("", b"", 0, 0)


def decoded(url: str, cancel: Cancel | None = None) -> Image:
    """Return the picture in a data URL."""
    return image_from(*file_in(url), cancel or Cancel())


class RequestImages:
    """Remembers the latest pictures, since a client sends its whole conversation at each turn."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "fireside-server-images")
        self._known: OrderedDict[bytes, Image | str] = OrderedDict()
        """A picture, or why there is none, by the hash of its URL. The last used comes last."""
        self._size = 0

    async def read(self, parse: Callable[[ReadImage], T], param: str) -> T:
        """Return what `parse` makes of a request. `param` is the field with its conversation.

        A first pass only counts the pictures, so that any other fault is refused before decoding.
        """
        count = 0

        def tally(_url: str) -> Image:
            nonlocal count
            if (count := count + 1) > MAX_IMAGES:
                message = f"{param} has over {MAX_IMAGES} pictures. Leave out the oldest ones."
                raise ApiError(message, param, "array_above_max_length")
            return _NOT_DECODED

        checked = parse(tally)
        if not count:
            return checked
        cancel = Cancel()
        try:
            return await asyncio.wrap_future(
                self._thread.submit(parse, self._reader(cancel, param))
            )
        finally:
            cancel.set()  # If the client has hung up, the rest of its pictures are left.

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _reader(self, cancel: Cancel, param: str) -> ReadImage:
        total = 0

        def read(url: str) -> Image:
            nonlocal total
            raise_if_set(cancel)
            if isinstance(image := self._outcome(url, cancel), str):
                raise InputError(image)
            if (total := total + len(image.data)) > MAX_DECODED_BYTES:
                message = f"As PNG and JPEG files, the pictures are over {size(MAX_DECODED_BYTES)}."
                raise ApiError(message, param, "too_large", 413)
            return image

        return read

    def _outcome(self, url: str, cancel: Cancel) -> Image | str:
        key = hashlib.sha256(url.encode()).digest()
        if key not in self._known:
            try:
                self._known[key] = image = decoded(url, cancel)
                self._size += len(image.data)
            except InputError as error:
                self._known[key] = str(error)
        self._known.move_to_end(key)
        outcome = self._known[key]
        while self._size > MAX_DECODED_BYTES or len(self._known) > _MOST_REMEMBERED:
            _, oldest = self._known.popitem(last=False)
            self._size -= len(oldest.data) if isinstance(oldest, Image) else 0
        return outcome
