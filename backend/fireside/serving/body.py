"""Receiving a request's JSON body, within the limits on its size."""

import itertools
import json
import re
from typing import NoReturn

from starlette.requests import Request

from fireside.serving.errors import ApiError
from fireside.serving.images import MAX_IMAGES
from fireside.values.wording import size

MAX_BODY_BYTES, MAX_BYTES_WITH_IMAGES = 16_000_000, 64_000_000
_IMAGE_DATA = re.compile(rb';base64,[^"]*')


async def json_body(request: Request, *, may_have_images: bool = False) -> object:
    """Pictures get more room than other JSON, which takes far longer to parse."""
    limit = MAX_BYTES_WITH_IMAGES if may_have_images else MAX_BODY_BYTES
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)), limit)
    async for chunk in request.stream():
        _check_size(len(body) + len(chunk), limit)
        body += chunk
    if len(body) > MAX_BODY_BYTES:
        images = itertools.islice(_IMAGE_DATA.finditer(body), MAX_IMAGES)
        rest = len(body) - sum(each.end() - each.start() for each in images)
        _check_size(rest, MAX_BODY_BYTES, "Apart from any pictures, the body")
    try:
        return json.loads(body, parse_constant=_no_constant)
    except (ValueError, RecursionError) as error:
        raise ApiError(f"The body is not valid JSON: {error}.", code="invalid_json") from None


def _check_size(length: int, limit: int, what: str = "The body") -> None:
    if length > limit:
        raise ApiError(f"{what} is over {size(limit)}.", None, "too_large", 413)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")
