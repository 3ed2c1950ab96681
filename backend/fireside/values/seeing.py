"""What to say of pictures to the user of a model that cannot see them."""

from collections.abc import Sequence

from fireside.values.errors import InputError
from fireside.values.messages import Message
from fireside.values.wording import count

REFUSED_IMAGES = "The server refused the pictures, so the model gets their names."


def refuse_new_images(messages: Sequence[Message], model: str) -> None:
    """Raise `InputError` if the user's last message has a picture. Older ones go on as text."""
    if messages and messages[-1].role == "user" and (images := messages[-1].images):
        raise InputError(
            f"{model} cannot see pictures, so {images[0].name} was not sent. Choose a model that "
            "can see, or name this one's projector with --mmproj."
        )


def missing_images(messages: Sequence[Message]) -> str:
    """Say what the model is missing of a chat, if anything."""
    images = [image for each in messages for image in each.shown_images]
    if not images:
        return ""
    which = images[0].name if len(images) == 1 else f"this chat's {count(len(images), 'picture')}"
    names = "its name" if len(images) == 1 else "their names"
    return f"This model cannot see pictures. Of {which}, it gets only {names}."
