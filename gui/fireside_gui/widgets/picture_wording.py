"""The words for a picture's size and cost, the same wherever it shows."""

from fireside.documents.replying_model import estimated_image_tokens
from fireside.values.parts import Image
from fireside.values.wording import count


def dimensions(image: Image) -> str:
    return f"{image.width:,} × {image.height:,}"


def estimated_cost(image: Image) -> str:
    """For a remote model, whose tokens cannot be counted."""
    return f"≈ {count(estimated_image_tokens(image), 'token')}"
