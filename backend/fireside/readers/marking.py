"""The highlight in a picture of a page."""

MARKING_COLOR = bytes((255, 232, 120))


def marking_top(picture: bytes) -> float:
    """Return how far down a PPM picture its highlight begins, from 0 to 1. With none, it is 0."""
    return max(0, picture.find(MARKING_COLOR * 4)) / len(picture)
