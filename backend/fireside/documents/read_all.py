"""Reading all of a long document: the model takes notes on each part, and replies from those."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fireside.documents.replying_model import ReplyingModel, fitting_length
from fireside.documents.retrieval import marked, spare_tokens
from fireside.documents.terms import both_ends
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError, TooLongError
from fireside.values.events import Progress
from fireside.values.messages import Message, amended, searched_documents, with_sources
from fireside.values.parts import Document
from fireside.values.request import TurnRequest
from fireside.values.sources import Passage, Sources

Report = Callable[[Progress | TurnRequest], object]
"""Hears how far the reading is, and each request before the model gets it."""
NotesSoFar = dict[TurnRequest, str]
"""What a model has written already, so that a reading that was stopped goes on where it was."""

# Models overlook more of a longer part, and prefill slows down with its length.
_LONGEST_PART, _LONGEST_NOTES, _SHORTEST_NOTES = 6000, 300, 16
_MOST_CHARACTERS_PER_TOKEN = 8
_LONGEST_QUESTION = 2000
_NO_QUESTION = "Summarize the document."
_NO_NOTES = "(The model wrote no notes on this part.)"
_INSTRUCTION = (
    '{what} {file}:\n"""\n{text}\n"""\n\n'
    "A reader of the whole document asks: {question}\n\n"
    "Write brief notes on what the text above says that helps to answer. "
    "Keep names and figures exact, and add nothing of your own."
)


class _Stretch(NamedTuple):
    """A range of a document, and its text or the notes on it."""

    document: Document
    span: range
    text: str


def read_all(
    history: Sequence[Message],
    message: Message,
    model: ReplyingModel,
    cancel: Cancel,
    report: Report,
    so_far: NotesSoFar,
) -> Message:
    """Return the message with notes on all of the chat's documents that the model cannot see."""
    if not any(each.documents for each in (message, *history)):
        raise InputError("There is no attached file to read.")
    if not message.content.strip():
        message = amended(message, content=_NO_QUESTION)
    bare = marked(history, message, model, cancel)
    room = model.room([*history, bare], cancel)
    documents = searched_documents([*history, bare], room.dropped_messages)
    # Passages may have pushed a document out of the context, which its notes will do too.
    named = message.sources.attachments if message.sources else ()
    earlier = (it.with_search(False) for each in history for it in each.documents)
    documents += [each for each in earlier if each.name in named]
    if not (documents := list(dict.fromkeys(documents))):
        return bare  # The model sees all of them as they are.
    reader = _NoteTaker(message.content, room.context, model, cancel, report, so_far)
    budget = min(spare_tokens(room), room.context * 3 // 5)
    notes = reader.notes_on([part for each in documents for part in reader.parts_of(each)])
    while model.count((sources := _as_sources(notes)).for_model(), cancel) > budget:
        if len(notes) == len(documents):
            raise TooLongError(
                f"The notes on these files do not fit the context of {room.context:,} tokens. "
                "Read fewer files at once, or enlarge the context."
            )
        notes = reader.notes_on(list(reader.joined(notes)), are_notes=True)
    return with_sources(bare, sources)


class _NoteTaker:
    def __init__(
        self,
        question: str,
        context: int,
        model: ReplyingModel,
        cancel: Cancel,
        report: Report,
        so_far: NotesSoFar,
    ) -> None:
        self._question = both_ends(question.strip(), _LONGEST_QUESTION)
        self._model, self._cancel, self._report, self._so_far = model, cancel, report, so_far
        self._done = 0
        # An eighth is left for the template and the file's name.
        free = context * 7 // 8 - model.count(_INSTRUCTION + self._question, cancel)
        self._notes_tokens = min(free // 6, _LONGEST_NOTES)
        self._part_tokens = min(free - self._notes_tokens, _LONGEST_PART)
        if self._notes_tokens < _SHORTEST_NOTES:
            raise TooLongError(
                f"A context of {context:,} tokens has no room for this question beside a part of "
                "the file. Shorten the question or enlarge the context."
            )

    def parts_of(self, document: Document) -> Iterator[_Stretch]:
        start, most = 0, self._part_tokens * _MOST_CHARACTERS_PER_TOKEN
        while text := document.text[start : start + most]:
            text = self._start_of(text, self._part_tokens)
            yield _Stretch(document, range(start, start + len(text)), text)
            start += len(text)

    def joined(self, notes: Sequence[_Stretch]) -> Iterator[_Stretch]:
        """Join the notes on neighbouring parts, as many as the model can read at once."""
        group = notes[0]
        for each in notes[1:]:
            text = f"{group.text}\n\n{each.text}"
            is_same = each.document is group.document
            if is_same and self._model.count(text, self._cancel) <= self._part_tokens:
                group = _Stretch(each.document, range(group.span.start, each.span.stop), text)
            else:
                yield group
                group = each
        yield group

    def notes_on(self, parts: Sequence[_Stretch], *, are_notes: bool = False) -> list[_Stretch]:
        notes, total = [], self._done + len(parts)
        for part in parts:
            self._report(Progress("read_all", self._done, total))
            notes.append(part._replace(text=self._written(part, are_notes)))
            self._done += 1
        self._report(Progress("read_all", total, total))
        return notes

    def _written(self, part: _Stretch, are_notes: bool) -> str:
        raise_if_set(self._cancel)
        instruction = _INSTRUCTION.format(
            what="Notes on several parts of" if are_notes else "A part of",
            file=part.document.name,
            text=part.text.strip(),
            question=self._question,
        )
        request = self._model.request_for_notes(instruction, self._notes_tokens)
        if request not in self._so_far:
            self._report(request)
            self._so_far[request] = self._model.reply(request, self._cancel) or _NO_NOTES
        # A remote model writes at any length, and two notes must fit in a part to be joined.
        return self._start_of(self._so_far[request], 2 * self._notes_tokens)

    def _start_of(self, text: str, tokens: int) -> str:
        return text[: fitting_length(text, tokens, self._model, self._cancel)]


def _as_sources(notes: Sequence[_Stretch]) -> Sources:
    names = tuple(dict.fromkeys(each.document.name for each in notes))
    return Sources(searched=names, passages=tuple(map(_as_passage, notes)), are_notes=True)


def _as_passage(notes: _Stretch) -> Passage:
    document, span = notes.document, notes.span
    first, last = document.page_at(span.start), document.page_at(span.stop - 1)
    passage = Passage(file=document.name, text=notes.text, page=first, path=document.path)
    if first:
        return dataclasses.replace(passage, heading=f"to page {last}" if last != first else "")
    start, stop = (round(100 * each / len(document.text)) for each in (span.start, span.stop))
    return dataclasses.replace(passage, heading=f"from {start}% to {stop}%")
