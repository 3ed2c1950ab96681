"""A query's vector, and how near to it any text is by chance."""

from dataclasses import dataclass

from fireside.documents.terms import both_ends
from fireside.documents.vectors import Embeds, Floats
from fireside.values.cancel import Cancel

# Unrelated texts have a cosine near 0 with one model and near 0.7 with another. These measure it.
_UNRELATED = (
    "The ferry leaves the harbour at dawn, and calls at two islands on its way north.",
    "Whisk the eggs with the sugar, fold in the flour, and bake until golden.",
    "The committee put off its vote until the auditors had sent their report.",
    "A prime number has no divisors other than one and itself.",
    "She tuned her violin while the audience found their seats.",
    "Tighten both bolts, then check the hose for leaks.",
    "The goalkeeper was sent off ten minutes into the second half.",
    "Moss grows on the shaded side of old stone walls.",
)
_LONGEST_QUERY = 1000
_unrelated_by_model: dict[str, Floats] = {}


@dataclass(frozen=True)
class Meaning:
    """A query as one model has embedded it."""

    model: str
    vector: Floats
    unrelated: float
    """Its mean cosine with texts on other subjects."""


def meaning_of(query: str, embedder: Embeds, cancel: Cancel) -> Meaning:
    """Embed a message as a query."""
    model = embedder.identity
    if model not in _unrelated_by_model:
        _unrelated_by_model[model] = embedder.embed(_UNRELATED, "passage", cancel).mean(axis=0)
    [vector] = embedder.embed([both_ends(query, _LONGEST_QUERY)], "query", cancel)
    return Meaning(model, vector, float(_unrelated_by_model[model] @ vector))
