"""What the engine's tests with pictures share."""

import functools

import numpy as np
import PIL.Image

from fireside import Cancel, Message
from fireside.values.parts import Image
from fireside.values.request import TurnRequest
from tests.helpers import greedy
from tests.pictures import saved


@functools.cache
def blotches(seed=0, size=(96, 64)):
    """Return a picture with another colour every few pixels, so that each position counts."""
    colours = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    picture = PIL.Image.fromarray(colours).resize(size, PIL.Image.NEAREST)
    return Image(f"{seed}.png", saved(picture), *size)


def showing(*images, text="what is it"):
    return Message("user", text, parts=images)


def asking(*messages, tokens=12, **fields):
    return TurnRequest(**{"messages": messages, "sampling": greedy(tokens)} | fields)


def answer(model, *messages, **fields):
    """Return a `LoadedModel`'s reply."""
    *_, reply = model.run(asking(*messages, **fields), Cancel())
    return reply


def prompt_of(view):
    """Return what a `PromptView` keeps, as text and pictures."""
    parts, start = [], 0
    for span, image in sorted(
        [*view.images, *((each, None) for each in view.dropped)],
        key=lambda it: (it[0].start, -it[0].stop),
    ):
        if span.start >= start:
            parts += [view.text[start : span.start], image]
            start = span.stop
    return list(filter(None, [*parts, view.text[start:]]))


def held_prompt(model, slot, images):
    """Return a slot's tokens with each picture's put together. Parts of one fail the test."""
    tokens, parts = list(slot.tokens), []
    runs = {image: model.encoder.tokenizer.tokenize(image, Cancel()).tolist() for image in images}
    while tokens:
        image = next((it for it, run in runs.items() if tokens[: len(run)] == run), None)
        assert image or tokens[0] >= 0, "a part of a picture is held"
        parts.append(image or tokens[0])
        del tokens[: len(runs[image]) if image else 1]
    return parts


def assert_alike(logits, expected, tolerance=0.05):
    is_likely = expected > -50
    np.testing.assert_allclose(logits[is_likely], expected[is_likely], atol=tolerance)
