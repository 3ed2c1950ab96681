"""The tool that searches the user's collections."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fireside.documents.collection_list import CollectionList
from fireside.documents.hits import Hit
from fireside.files.paths import data_folder
from fireside.tools.outcome import Outcome
from fireside.values.cancel import Cancel

Search = Callable[[Sequence[str], str, int, Cancel], list[Hit]]
_PASSAGES = 4


class SearchTool:
    """Returns the relevant passages, each under its file and page."""

    def __init__(self, search: Search | None, chosen: Sequence[str]) -> None:
        self._search, self._chosen = search, chosen

    def __call__(self, arguments: Mapping[str, Any], cancel: Cancel) -> Outcome:
        known = CollectionList(data_folder()).entries()
        names = [each for each in self._chosen or sorted(known) if each in known]
        if not names:
            return Outcome("The user has no collections of documents to search.", "error")
        if not (query := arguments["query"].strip()):
            return Outcome("The query is empty. Give the words to look for.", "error")
        self._search = self._search or _own_search()
        hits = self._search(names, query, _PASSAGES, cancel)
        quoted = [
            f'{it.passage.place} (in {it.passage.collection})\n"""\n{it.passage.text}\n"""'
            for it in hits
            if it.is_relevant
        ]
        return Outcome("\n\n".join(quoted) or f"Nothing relevant was found in {', '.join(names)}.")


def _own_search() -> Search:
    from fireside.documents.collection_search import CollectionSearch
    from fireside.documents.collections import Collections

    return CollectionSearch(Collections()).search
