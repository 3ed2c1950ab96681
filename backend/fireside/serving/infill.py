"""A completion that must lead up to a `suffix`, as editors ask for at the cursor."""

from collections.abc import Callable
from dataclasses import replace

from fireside.values.request import TurnRequest
from fireside.values.template import Markup

_NOT_TRAINED = (
    "This model has no tokens for filling in the middle. It was shown the suffix before the "
    "prompt, so what it wrote may not lead up to it."
)


def with_suffix(
    turn: TurnRequest, suffix: str, markup: Markup, notify: Callable[[str], object]
) -> TurnRequest:
    """Return a completion's turn with its prompt in the model's own form for that."""
    [prompt] = turn.messages
    match markup.infill:
        case ("[PREFIX]", "[SUFFIX]", _):  # Mistral's models were trained with the suffix first.
            text = f"[SUFFIX]{suffix}[PREFIX]{prompt.content}"
        case (before, after, middle):
            text = f"{before}{prompt.content}{after}{suffix}{middle}"
        case _:
            notify(_NOT_TRAINED)
            text = f"{suffix}\n\n{prompt.content}"
    return replace(turn, messages=(replace(prompt, content=text),))
