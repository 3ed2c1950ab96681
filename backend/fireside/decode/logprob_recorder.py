"""Reporting the log probabilities of a reply while it is written."""

import functools
from collections.abc import Iterable, Iterator

from fireside.decode.logprobs import LogprobReader
from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler
from fireside.decode.token_spans import TokenSpans
from fireside.native.sequence import Logits
from fireside.native.vocabulary import Vocabulary
from fireside.values.events import Event, Piece
from fireside.values.logprobs import Logprob, RemovedBy


class LogprobRecorder:
    """Notes each token, and puts its `Logprob` among the events once its text has been shown."""

    def __init__(
        self, vocabulary: Vocabulary, sampler: Sampler, reader: ReplyReader, count: int
    ) -> None:
        self._sampler, self._reader = sampler, reader
        self._piece = functools.cache(vocabulary.piece)
        self._logprobs, self._spans = LogprobReader(vocabulary, count), TokenSpans()

    def note(self, logits: Logits, token: int, forced_by: RemovedBy) -> None:
        """Unless it was forced, `token` is what the sampler has just picked."""

        def causes(others: list[int]) -> list[RemovedBy]:
            return [forced_by for _ in others] if forced_by else self._sampler.removed_by(others)

        logprob, piece = self._logprobs.read(logits, token, causes), self._piece(token)
        self._spans.add(logprob, piece, is_marker=self._reader.is_marker(token))

    def finish(self) -> list[Logprob]:
        """Return the rest. Those that are all reverse prompt are no part of the reply."""
        return [each for each in self._spans.finish() if each.span or not self._reader.stopped]

    def among(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            yield event
            if isinstance(event, Piece):
                yield from self._spans.place(event, self._reader.gaps)
