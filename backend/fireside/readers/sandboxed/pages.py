"""A document made of pages or slides, each under a line that numbers it."""

import itertools
from collections.abc import Iterable

from fireside.values.parts import Document


def paged(name: str, pages: Iterable[str], note: str, label: str = "Page") -> Document:
    texts = [
        f"[{label} {number}]\n{page}".rstrip() + "\n\n" for number, page in enumerate(pages, 1)
    ]
    starts = tuple(itertools.accumulate(map(len, texts[:-1]), initial=0))
    return Document(name, "".join(texts).rstrip(), note, pages=starts)
