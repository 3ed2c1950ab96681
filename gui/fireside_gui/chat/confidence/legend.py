"""The lines beside a shaded reply: what the shading means, and whose probabilities these are."""

from collections.abc import Iterator

from fireside.chats.probabilities import Origin
from fireside_gui.chat.confidence.bands import BANDS
from fireside_gui.documents.names import one_line, shortened
from fireside_gui.state.confidence import Provenance
from fireside_gui.text.parts import Part, Span, styled

CAVEAT = "Probable does not mean true."
_NO_BREAK = str.maketrans(" ", "\xa0")
_LONGEST_NAME = 60


def key_part() -> Part:
    """Return the key to the bands."""
    key = [styled("Probability of each word:")]
    for band in BANDS:  # A sample is shaded because it has its band's label as a style.
        key += [styled("\u2002"), styled(band.label.translate(_NO_BREAK), band.label, "text")]
    key += [styled("\u2003"), styled(CAVEAT.translate(_NO_BREAK))]
    return Part("legend", tuple(key))


def legend_parts(of: Provenance) -> list[Part]:
    """Return the key, if anything is shaded, and a line about where the probabilities come from."""
    source = Part("legend", (styled(" ".join(filter(None, _sentences(of)))), *_offer(of)))
    return [key_part(), source] if of.origins or of.is_scoring else [source]


def _sentences(of: Provenance) -> list[str]:
    if of.is_scoring:
        return [f"{_name(of.scorer)} is scoring this reply…"]
    told = ", then ".join(_origins(of.origins)) or "nothing was recorded for this reply"
    needs_model = of.is_lacking and not of.scorer
    return [
        f"{told[0].upper()}{told[1:]}.",
        "Some of the text has no probabilities." * of.is_partial,
        "The messages before it have changed since." * of.is_stale,
        f"It could not be scored. {one_line(of.failure)}" * bool(of.failure),
        "Scoring it needs a model on this computer." * needs_model,
        f"It is waiting for {_name(of.scorer)}." * bool(of.is_waiting and of.scorer),
    ]


def _origins(origins: tuple[Origin, ...]) -> Iterator[str]:
    for at, (model, is_recorded) in enumerate(origins):
        name = "it" if at and origins[at - 1].model == model else _name(model)
        yield f"recorded while {name} wrote" if is_recorded else f"scored afterwards by {name}"


def _offer(of: Provenance) -> tuple[Span, ...]:
    if not of.scorer:
        offer = of.is_lacking and styled("Choose a model", "accent", link="models")
    else:
        is_due = of.is_lacking or any(each.model != of.scorer for each in of.origins)
        label = f"Score with {_name(of.scorer)}"
        is_offered = is_due and not (of.is_scoring or of.is_waiting)
        offer = is_offered and styled(label, "accent", link="score")
    return (styled("\u2002"), offer) if offer else ()


def _name(model: str) -> str:
    return shortened(model, _LONGEST_NAME)
