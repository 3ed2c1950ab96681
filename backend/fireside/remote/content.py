"""A message's pictures as the content parts of OpenAI's API."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fireside.values.messages import Message
from fireside.values.parts import Image
from fireside.values.segments import with_segments
from fireside.values.wording import size

ImageUrl = Callable[[Image], str]


def shortened_url(image: Image) -> str:
    return f"data:{image.media_type};base64,… ({image.name}, {size(len(image.data))})"


def content_of(message: Message, url: ImageUrl | None) -> str | list[dict[str, Any]]:
    """With no `url`, a line of text stands for each picture."""
    if not (url and message.shown_images):
        return message.full_text
    return [
        {"type": "image_url", "image_url": {"url": url(each)}}
        if isinstance(each, Image)
        else {"type": "text", "text": each}
        for each in message.segments
    ]


def with_images_after_results(messages: Sequence[Message]) -> list[Message]:
    """Move the pictures of a reply's results to a user's message after the last of them.

    OpenAI's API takes only text in a result, and nothing between the results.
    """
    moved: list[Message] = []
    for are_results, group in itertools.groupby(messages, lambda it: it.role == "tool"):
        run = list(group)
        images = [image for each in run for image in each.images] if are_results else []
        if not images:
            moved += run
            continue
        numbers = itertools.count(1)
        for each in run:
            texts = (
                f"(Picture {next(numbers)} of the next message.)" if isinstance(it, Image) else it
                for it in each.segments
            )
            moved.append(with_segments(each, texts))
        moved.append(Message("user", "These are the pictures from the tools.", parts=images))
    return moved


def with_questions_joined(messages: Iterable[Message]) -> list[Message]:
    """Join neighbouring messages of the user's, with their pictures where they were."""
    joined: list[Message] = []
    for each in messages:
        if joined and joined[-1].role == each.role == "user":
            joined[-1] = with_segments(each, [*joined[-1].segments, *each.segments])
        else:
            joined.append(each)
    return joined
