"""A message's pictures as display parts: their thumbnails, and a line with their names."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QSize

from fireside.values.messages import Message
from fireside.values.parts import Image
from fireside_gui.documents.names import shortened
from fireside_gui.text.parts import Part, Span, Within, styled
from fireside_gui.widgets.inline_thumbnails import frame_size

_ALONE, _AMONG_FEW, _AMONG_MANY = QSize(380, 260), QSize(228, 140), QSize(112, 112)
_FEW = 6


def picture_parts(message: Message) -> list[Part]:
    """Those of the user stand at the right, above the bubble."""
    if not (images := message.images):
        return []
    within: Within = "question" if message.role == "user" else ""
    return [
        Part("pictures", tuple(_thumbnails(images)), within=within),
        Part("caption", tuple(_names(images)), within=within),
    ]


def _thumbnails(images: Sequence[Image]) -> Iterator[Span]:
    room = _ALONE if len(images) == 1 else _AMONG_FEW if len(images) <= _FEW else _AMONG_MANY
    frames = [frame_size(each, room) for each in images]
    height = max(each.height() for each in frames)
    for number, frame in enumerate(frames):
        if number:
            yield styled("\u2002")
        yield Span("", link=f"picture.{number}", thumbnail=(frame.width(), height))


def _names(images: Sequence[Image]) -> Iterator[Span]:
    """As text, they can be found, copied and read aloud."""
    yield styled("Picture: " if len(images) == 1 else "Pictures: ", "small")
    for number, image in enumerate(images[:_FEW]):
        if number:
            yield styled(" · ", "small")
        yield styled(shortened(image.name, 60), "small", link=f"picture.{number}")
    if others := len(images[_FEW:]):
        yield styled(f" and {others:,} more", "small")
