"""Reporting the log probabilities of a reply while it is written."""

from collections.abc import Iterable, Iterator

from fireside.decode.logprobs import LogprobReader
from fireside.decode.sampling import Sampler
from fireside.decode.token_spans import TokenSpans
from fireside.native.sequence import Logits
from fireside.native.vocabulary import Vocabulary
from fireside.values.events import Event, Piece
from fireside.values.logprobs import RemovedBy


class LogprobRecorder:
    """Notes each token, and puts its `Logprob` among the events once its text has been shown."""

    def __init__(self, vocabulary: Vocabulary, sampler: Sampler, count: int) -> None:
        self._vocabulary, self._sampler = vocabulary, sampler
        self._reader, self._spans = LogprobReader(vocabulary, count), TokenSpans()
        self.finish = self._spans.finish

    def note(self, logits: Logits, token: int, forced_by: RemovedBy) -> None:
        """Unless it was forced, `token` is what the sampler has just picked."""
        removed_by = (lambda _other: forced_by) if forced_by else self._sampler.removed_by
        self._spans.add(self._reader.read(logits, token, removed_by), self._vocabulary.piece(token))

    def among(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            yield event
            if isinstance(event, Piece):
                yield from self._spans.place(event)
