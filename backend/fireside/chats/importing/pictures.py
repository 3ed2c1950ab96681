"""The pictures that other apps write into their JSON, and those of a reply until it is stored."""

import re
from collections.abc import Mapping
from dataclasses import replace

from fireside.readers.images import image_from
from fireside.values.cancel import Cancel
from fireside.values.data_urls import from_base64, from_data_url
from fireside.values.messages import Message, amended
from fireside.values.parts import Image

INLINE = re.compile(r"(?m)^!\[[^\]\n]*\]\((data:image/[^\s)]+)\)[ \t]*$")
"""A line of Markdown that holds a picture's bytes."""


def named_image(data: bytes, name: str, cancel: Cancel) -> Image:
    """Read a picture as `image_from` does. Many apps keep no name, and it then gets one."""
    image = image_from(data, name or "A picture", cancel)
    return image if name else replace(image, name=f"Picture{image.suffix}")


def from_block(block: Mapping[str, object]) -> bytes:
    """Return the bytes in a block of content, as MCP, Anthropic or OpenAI writes one."""
    source, url = block.get("source"), block.get("image_url")
    encoded = (source if isinstance(source, dict) else block).get("data")
    return from_base64(encoded) or from_data_url(url.get("url") if isinstance(url, dict) else url)


def marker_for(image: Image) -> str:
    """Return the paragraph that holds a picture's place while a reply is split into its steps."""
    return f"[picture {image.digest}]"


def with_marked(message: Message, images: Mapping[str, Image]) -> Message:
    """Return a message with those of the pictures, by their markers, that its text calls for."""
    if not images:
        return message
    marker = "|".join(map(re.escape, images))
    found = [images[it] for it in re.findall(marker, f"{message.reasoning} {message.content}")]
    paragraph = re.compile(f"\n\n(?:{marker})|(?:{marker})(?:\n\n)?")
    return amended(
        message,
        content=paragraph.sub("", message.content),
        reasoning=paragraph.sub("", message.reasoning),
        parts=(*message.parts, *found) if message.result else (*found, *message.parts),
    )
