"""Making a message of text and pictures in any order, which reverses `Message.segments`."""

from collections.abc import Iterable

from fireside.values.messages import Message, amended
from fireside.values.parts import Image, Text, TextPart


def with_segments(message: Message, segments: Iterable[str | Image], gap: str = "\n\n") -> Message:
    """Return the message with this content, and its calls or result. `gap` joins adjacent texts."""
    parts = [each for each in message.parts if not isinstance(each, TextPart)]
    shown: list[Text | Image] = []
    texts: list[str] = []
    for each in segments:
        if isinstance(each, Image):
            shown += [Text(gap.join(texts)), each] if any(texts) else [each]
            texts = []
        else:
            texts.append(each)
    return amended(message, content=gap.join(texts), parts=(*parts, *shown))
