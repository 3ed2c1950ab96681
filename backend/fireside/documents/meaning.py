"""A query's vector, and how near to it any text is by chance."""

import unicodedata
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
)
# To a model that does not know a script, all texts in it are alike. Each is about moss on walls.
_UNRELATED_BY_SCRIPT = {
    "HIRAGANA": "苔は古い石垣の日陰の側に生えています。",
    "CJK": "青苔生长在古老石墙的背阴面。",
    "HANGUL": "이끼는 오래된 돌담의 그늘진 쪽에서 자랍니다.",
    "CYRILLIC": "На теневой стороне старых каменных стен растут мхи.",  # noqa: RUF001
    "ARABIC": "تنمو الطحالب على الجانب المظلل من الجدران القديمة.",
    "DEVANAGARI": "काई पुरानी दीवारों की छाया वाली ओर उगती है।",
}
_LONGEST_QUERY = 1000
_mean_vectors: dict[tuple[str, tuple[str, ...]], Floats] = {}


@dataclass(frozen=True)
class Meaning:
    """A query as one model has embedded it."""

    model: str
    vector: Floats
    unrelated: float
    """Its cosine with texts on other subjects."""


def meaning_of(query: str, embedder: Embeds, cancel: Cancel) -> Meaning:
    """Embed a message as a query."""
    query = both_ends(query, _LONGEST_QUERY)
    model, unrelated = key = embedder.identity, _unrelated_to(query)
    if key not in _mean_vectors:
        _mean_vectors[key] = embedder.embed(unrelated, "passage", cancel).mean(axis=0)
    [vector] = embedder.embed([query], "query", cancel)
    return Meaning(model, vector, float(_mean_vectors[key] @ vector))


def _unrelated_to(query: str) -> tuple[str, ...]:
    scripts = {unicodedata.name(character, "").partition(" ")[0] for character in query}
    own = ((text,) for script, text in _UNRELATED_BY_SCRIPT.items() if script in scripts)
    return next(own, _UNRELATED)
