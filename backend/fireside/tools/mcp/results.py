"""A tool's result as text and pictures. Nothing that it links to is fetched."""

import json
from collections.abc import Callable

import mcp_types as types

from fireside.readers.images import image_from, is_image
from fireside.tools.outcome import Outcome
from fireside.tools.shortening import MOST_IMAGES
from fireside.values.cancel import Cancel
from fireside.values.data_urls import from_base64, from_data_url
from fireside.values.errors import CancelledError, InputError
from fireside.values.parts import Image
from fireside.values.text import well_formed
from fireside.values.wording import size


def outcome_of(
    result: types.CallToolResult, tool: str, redact: Callable[[str], str], cancel: Cancel
) -> Outcome:
    """Cancelling leaves out the pictures that are not read yet, and keeps the rest."""
    blocks = _Blocks(tool, cancel)
    parts = [text for each in result.content if (text := blocks.text_of(each)).strip()]
    has_text = any(isinstance(it, types.TextContent) and it.text.strip() for it in result.content)
    # A server is meant to repeat structured content as text, and both would cost twice the tokens.
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    nothing = "The tool failed, and gave no reason." if result.is_error else "(No output.)"
    text = redact(well_formed("\n\n".join(parts)) or nothing)
    return Outcome(text, "error" if result.is_error else "ok", tuple(blocks.images))


class _Blocks:
    """Gathers a result's pictures. Each leaves its number in the text, where it stood."""

    def __init__(self, tool: str, cancel: Cancel) -> None:
        self._tool, self._cancel = tool, cancel
        self._attempts = 0
        self.images: list[Image] = []

    def text_of(self, block: types.ContentBlock) -> str:
        match block:
            case types.TextContent():
                return block.text
            case types.ImageContent():
                return self._picture(block.mime_type, block.data)
            case types.AudioContent():
                return _left_out("A sound", block.mime_type, block.data)
            case types.ResourceLink():
                about = f" {block.description}" if block.description else ""
                return f"[A link to {block.name}: {block.uri}]{about}"
        resource = block.resource
        if isinstance(resource, types.TextResourceContents):
            return f"[{resource.uri}]\n{resource.text}"
        if is_image(_decoded(resource.blob)):
            return f"[{resource.uri}]\n{self._picture(resource.mime_type, resource.blob)}"
        return _left_out(f"The file {resource.uri}", resource.mime_type, resource.blob)

    def _picture(self, kind: str | None, encoded: str) -> str:
        self._attempts += 1
        number = len(self.images) + 1
        try:
            if self._attempts > MOST_IMAGES:
                raise InputError(f"A result can have at most {MOST_IMAGES} pictures.")
            if not (data := _decoded(encoded)):
                raise InputError("Its data is empty or is not base64.")
            self.images.append(image_from(data, f"{self._tool} {number}", self._cancel))
        except (InputError, CancelledError) as error:
            return _left_out("A picture", kind, encoded, f" {error}")
        return f"[Picture {number}]"


def _decoded(encoded: str) -> bytes:
    """Some servers send a whole data URL."""
    return from_data_url(encoded) or from_base64(encoded)


def _left_out(what: str, kind: str | None, encoded: str, cause: str = "") -> str:
    length = size(len(encoded.rstrip("=")) * 3 // 4)
    return f"[{what} ({kind or 'binary'}, {length}), which cannot be shown.{cause}]"
