"""A document that is too long for a tiny model, in which each fact is on a page of its own."""

import itertools

from fireside import Document

FACTS = {
    2: "The deposit for the flat is 900 euros, paid into an escrow account.",
    5: "Parrots and goldfish are the only animals that a tenant may keep.",
    8: "The Juniper tariff includes heating and costs 70 euros.",
    11: "The Larch tariff includes a garage and costs 45 euros.",
}
_FILLER = "Clause {} repeats wording that nobody ever reads twice. "


def page_texts(pages=12):
    return [
        f"{''.join(_FILLER.format(f'{page}.{line}') for line in range(8))}{FACTS.get(page, '')}"
        for page in range(1, pages + 1)
    ]


def lease(name="lease.pdf", pages=12):
    texts = [f"[Page {at}]\n{text}\n\n" for at, text in enumerate(page_texts(pages), 1)]
    starts = (0, *itertools.accumulate(map(len, texts[:-1])))
    return Document(name, "".join(texts), pages=starts)
