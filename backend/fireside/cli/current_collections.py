"""Collections for a terminal, which has no background thread to keep them current."""

from collections.abc import Sequence

from fireside.cli.console import Console, printable
from fireside.documents.collection_search import CollectionSearch
from fireside.documents.collections import Collections
from fireside.documents.hits import Hit
from fireside.values.cancel import Cancel


class CurrentCollections:
    """Looks for changed files before each question."""

    def __init__(self) -> None:
        self._collections = Collections()
        self._search = CollectionSearch(self._collections)

    @property
    def problem(self) -> str:
        """Why the last search went by words alone, if the embedding model failed."""
        return self._search.problem

    def update(self, name: str, cancel: Cancel, console: Console) -> None:
        if (info := self._collections.info(name)).is_available:
            self._collections.update(name, cancel, console.progress)
        else:
            console.say(printable(f"fireside: {info.folder} is not there, so its index answers."))

    def search(self, names: Sequence[str], query: str, limit: int, cancel: Cancel) -> list[Hit]:
        return self._search.search(names, query, limit, cancel)
