"""What a message takes to the model: each document that fits whole, and passages of the rest."""

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from fireside.documents.attachments import AttachmentIndex
from fireside.documents.follow_ups import queries_for
from fireside.documents.hits import Hit
from fireside.documents.replying_model import ReplyingModel, fitting_length
from fireside.values.cancel import Cancel
from fireside.values.events import Room
from fireside.values.messages import (
    MAX_MESSAGE_BYTES,
    Message,
    as_written,
    searched_documents,
    with_searched,
    with_sources,
)
from fireside.values.parts import Document
from fireside.values.sources import Passage, Sources

SearchCollections = Callable[[Sequence[str], str, int, Cancel], list[Hit]]
PASSAGES = 5
_CANDIDATES, _MOST_PASSAGES, _ALWAYS_GIVEN, _MOST_STALE = 12, 8, 3, 2
_OPENING_CHARACTERS = 2000
_ROOM_FOR_PASSAGES = 1500


class Retriever:
    """Completes a user's message for the prompt. Any thread may use it."""

    def __init__(self, search_collections: SearchCollections) -> None:
        self._search_collections = search_collections
        self._attachments = AttachmentIndex()

    def prepare(
        self,
        history: Sequence[Message],
        message: Message,
        model: ReplyingModel,
        cancel: Cancel,
        *,
        read_ahead: Sources | None = None,
        is_indexing: bool = False,
    ) -> Message:
        """Return the message with its long documents marked as searched, and with its `Sources`.

        One that has its sources already keeps them if they still apply. `read_ahead` is what was
        found while it was typed, which is in the KV cache.
        """
        bare = marked(history, message, model, cancel)
        room = model.room([*history, bare], cancel)
        documents = searched_documents([*history, bare], room.dropped_messages)
        while names := _names(documents, model):
            sources = message.sources
            if not (sources and _still_apply(sources, names, room, model, cancel)):
                ranked = self._search(history, bare, documents, model, cancel)
                sources = _fitted(names, _chosen(ranked, read_ahead), room, model, cancel)
                sources = dataclasses.replace(sources, is_partial=is_indexing)
            whole = with_sources(bare, sources)
            # The passages can push another document out of the context, which is then searched too.
            dropped = model.room([*history, whole], cancel).dropped_messages
            more = searched_documents([*history, whole], dropped)
            if set(more) <= set(documents):
                return whole
            documents = list(dict.fromkeys((*documents, *more)))
        return bare

    def _search(
        self,
        history: Sequence[Message],
        message: Message,
        documents: Sequence[Document],
        model: ReplyingModel,
        cancel: Cancel,
    ) -> list[Passage]:
        """Return the relevant passages, best first. Scores of two searches cannot be compared."""
        if not message.content.strip():
            for document in documents:  # So that the first question need not wait for the index.
                self._attachments.search([document], document.name, 1, cancel)
            return [_opening(each) for each in message.documents if each.is_searched]
        rankings, collections = [], model.setup.collections
        for query in queries_for(message.content, history):
            if documents:
                rankings.append(self._attachments.search(documents, query, _CANDIDATES, cancel))
            if collections:
                rankings.append(self._search_collections(collections, query, _CANDIDATES, cancel))
        relevant = ([hit.passage for hit in hits if hit.is_relevant] for hits in rankings)
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*relevant))
        return _distinct(filter(None, in_turn))[:_CANDIDATES]


def marked(
    history: Sequence[Message], message: Message, model: ReplyingModel, cancel: Cancel
) -> Message:
    """Return the message without sources, and with the documents that do not fit as searched."""
    copies = Counter(as_written(message).documents)
    if not (documents := set(copies)):
        return as_written(message)
    room = model.room([*history, with_searched(message, documents)], cancel)
    costs = {each: copies[each] * model.count(each.for_model(), cancel) for each in documents}
    left, size = spare_tokens(room), len(message.content.encode())
    if model.setup.collections or searched_documents(history, ()) or sum(costs.values()) > left:
        left -= min(room.context // 4, _ROOM_FOR_PASSAGES)
    for document in sorted(documents, key=lambda each: (costs[each], each.name)):
        left, size = left - costs[document], size + copies[document] * document.size
        if left >= 0 and size <= MAX_MESSAGE_BYTES:
            documents.remove(document)
    return with_searched(message, documents)


def spare_tokens(room: Room) -> int:
    """Return what can be added to the last message, and still leave room for a reply."""
    return max(room.tokens - min(room.context // 8, 1024), room.tokens // 2)


def _names(documents: Sequence[Document], model: ReplyingModel) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*(each.name for each in documents), *model.setup.collections)))


def _still_apply(
    sources: Sources, names: tuple[str, ...], room: Room, model: ReplyingModel, cancel: Cancel
) -> bool:
    is_complete = bool(sources.passages) and not sources.is_partial
    is_current = sources.are_notes or (is_complete and sources.searched == names)
    return is_current and model.count(sources.for_model(), cancel) <= spare_tokens(room)


def _opening(document: Document) -> Passage:
    """With no question, there is nothing to search for."""
    text, rest = document.text[:_OPENING_CHARACTERS], document.text[_OPENING_CHARACTERS:]
    return Passage(
        file=document.name,
        text=text.strip(),
        page=document.page_at(0),
        after=rest[:_OPENING_CHARACTERS],
        path=document.path,
    )


def _distinct(passages: Iterable[Passage]) -> list[Passage]:
    """A folder often holds copies of a file, and one of them may be attached too."""
    by_text: dict[str, Passage] = {}
    for each in passages:
        by_text.setdefault(each.text, each)
    return list(by_text.values())


def _chosen(ranked: list[Passage], read_ahead: Sources | None) -> list[list[Passage]]:
    """Return sets of passages that would do, the quickest to prefill first.

    The KV cache is reused up to the first passage that differs. So those that were read ahead keep
    their places, even a few that are no longer candidates, and the very best are added after them.
    """
    kept = list(read_ahead.passages if read_ahead and ranked else ())
    while kept and (kept[-1] not in ranked or sum(it not in ranked for it in kept) > _MOST_STALE):
        kept.pop()
    choices = []
    for count in range(len(kept), -1, -1):
        needed = _distinct([*kept[:count], *ranked[:_ALWAYS_GIVEN]])
        if len(needed) <= _MOST_PASSAGES:
            choices.append(_distinct([*needed, *ranked])[: max(len(needed), PASSAGES)])
    return choices


def _fitted(
    names: tuple[str, ...],
    choices: list[list[Passage]],
    room: Room,
    model: ReplyingModel,
    cancel: Cancel,
) -> Sources:
    """Return the first choice that fits, or else as much as does of the last, which is ranked."""
    budget = min(spare_tokens(room), room.context // 2)
    best = choices[-1]
    found = functools.partial(Sources, searched=names, collections=model.setup.collections)
    for passages in (*choices, *(best[:count] for count in range(len(best) - 1, 0, -1))):
        sources = found(passages=tuple(passages))
        if not passages or model.count(sources.for_model(), cancel) <= budget:
            return sources
    first = best[0]
    frame = found(passages=(dataclasses.replace(first, text=""),)).for_model()
    end = fitting_length(first.text, budget - model.count(frame, cancel), model, cancel)
    cut = dataclasses.replace(first, text=first.text[:end], after=first.text[end:] + first.after)
    return found(passages=(cut,))
