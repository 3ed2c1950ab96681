"""What the model is given of documents that it cannot see whole."""

from dataclasses import dataclass, field

from fireside.values.text import well_formed


@dataclass(frozen=True, kw_only=True)
class Passage:
    """An excerpt of a document. The model gets its `place` and its `text`."""

    file: str
    """An attachment's name, or a file's path within its collection."""
    text: str
    page: int | None = None
    heading: str = ""
    """That of the section which the passage is in."""
    before: str = ""
    after: str = ""
    """With `before`, the surroundings. They are kept, so that they outlast the file."""
    collection: str = ""
    path: str = ""
    """Where the file was on this computer. It is never exported, nor imported."""

    def __post_init__(self) -> None:
        for name in ("file", "text", "heading", "before", "after", "collection"):
            vars(self)[name] = well_formed(getattr(self, name))

    @property
    def place(self) -> str:
        """Where it is from, as in "lease.pdf, page 3, Deposit"."""
        page = f"page {self.page}" if self.page else ""
        return ", ".join(filter(None, (self.file, page, self.heading)))


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The part of a user's message that holds what was found for it, which may be nothing."""

    searched: tuple[str, ...]
    """The names of the attachments and the collections."""
    collections: tuple[str, ...] = ()
    """Those of `searched` that are collections."""
    passages: tuple[Passage, ...] = ()
    are_notes: bool = False
    """Whether each passage is instead the model's own notes on a stretch that it read in full."""
    is_partial: bool = False
    """Whether a collection had files that were not indexed yet."""
    size: int = field(init=False, repr=False, compare=False)
    """What it adds to the prompt, in bytes of UTF-8."""

    def __post_init__(self) -> None:
        for name in ("searched", "collections"):
            vars(self)[name] = tuple(map(well_formed, getattr(self, name)))
        vars(self).update(passages=tuple(self.passages), size=len(self.for_model().encode()))

    @property
    def attachments(self) -> tuple[str, ...]:
        return tuple(each for each in self.searched if each not in self.collections)

    @property
    def summary(self) -> str:
        """What to tell the user, as a sentence without its full stop."""
        names = ", ".join(self.searched)
        if self.are_notes:
            return f"The model read all of {names} in parts, and answered from its notes"
        so_far = ", before indexing had finished" if self.is_partial else ""
        if self.passages:
            return f"The model saw passages only, from {names}{so_far}"
        return f"Nothing relevant was found in {names}{so_far}"

    def for_model(self) -> str:
        """Return the part as it stands in the prompt. Saved prompt caches depend on this layout.

        Adding a passage changes nothing before it, so the earlier ones stay in the KV cache.
        """
        names = ", ".join(self.searched)
        if not self.passages:
            return f"A search of {names} found nothing relevant to this message."
        opening = f"Notes from reading all of {names}:" if self.are_notes else "Passages:"
        quoted = (
            f'[{number}] {each.place}\n"""\n{each.text}\n"""'
            for number, each in enumerate(self.passages, 1)
        )
        return "\n\n".join((opening, *quoted))
