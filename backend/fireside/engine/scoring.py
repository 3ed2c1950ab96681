"""Scoring a reply that is already written: its log probabilities, from a prefill in batches."""

from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from fireside.decode.logprobs import LogprobReader
from fireside.decode.sampler_chain import SamplerChain
from fireside.decode.sampling import Sampler, draw_seed
from fireside.decode.token_spans import TokenSpans
from fireside.engine.job import Step
from fireside.engine.turn_prompt import ModelResources, TurnPrompt
from fireside.formats.matchers import GrammarMatcher, matcher_for
from fireside.kv_cache.decode_request import DecodeRequest, SlotLostError
from fireside.native.sequence import Logits
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import InputError
from fireside.values.events import Progress
from fireside.values.logprobs import Logprob
from fireside.values.messages import amended
from fireside.values.request import TurnRequest
from fireside.values.timeline import common_prefix


class ScoringTurn:
    """Goes through the last message of a request as if the model were writing it.

    Its sampling and its format decide only which alternatives count as removed.
    """

    def __init__(self, model: ModelResources, request: TurnRequest, cancel: Cancel) -> None:
        """This renders and tokenizes, and needs no KV cache, so any thread may."""
        *earlier, reply = request.messages
        if reply.role != "assistant":
            raise InputError("Only a reply can be scored.")
        self._model, self._request, self._cancel = model, request, cancel
        prompt = self._prompt = TurnPrompt(model, replace(request, messages=tuple(earlier)), cancel)
        # The reply is tokenized apart from its prompt, as it was when it was written.
        whole = prompt.renderer.render(request.system, [*earlier[-1:], amended(reply, parts=())])
        self._tokens = model.chats.tokenizer.tokens_from(whole.guarded, whole.reply_start, cancel)
        self._places = self._find_places(reply.reasoning, reply.content)
        vocabulary, sampling = model.table.vocabulary, request.sampling or model.info.sampling
        history = prompt.target.timeline.without_pictures().visible.tolist()
        chain = SamplerChain(vocabulary, sampling, draw_seed(sampling), history, model.info.context)
        self._sampler = Sampler(chain, vocabulary.size)
        self._reader = LogprobReader(vocabulary, request.logprobs or 0)
        self._matcher: GrammarMatcher | None = None
        self._done = 0

    def run(self) -> Generator[Step, None, None]:
        """Yield a `Logprob` for each token, and `Progress`."""
        prompt, request, total = self._prompt, self._request, len(self._tokens)
        with ExitStack() as stack:
            if request.constraint is not None and not request.triggers:
                matcher = matcher_for(request.constraint, self._model.table, self._cancel)
                self._matcher = stack.enter_context(closing(matcher))
                matcher.start()
            while self._done < total:
                prompt.extend(self._tokens[: self._done])
                yield from prompt.acquire_slot()
                prompt.slot.save()  # It is about to go back, and may hold a much longer chat.
                yield from prompt.sync()
                raise_if_set(self._cancel)
                with suppress(SlotLostError):
                    yield from self._score_while_there_is_room()
        yield Progress("score", total, total)

    def _score_while_there_is_room(self) -> Generator[Step, None, None]:
        slot, tokens = self._prompt.slot, self._tokens
        yield self._score(slot.sequence.logits[-1])
        while self._done < len(tokens) and (room := slot.context.size - len(slot.tokens)):
            yield Progress("score", self._done, len(tokens))
            start = len(slot.tokens)
            batch = tokens[self._done - 1 : -1][: min(room, slot.context.most_outputs)]
            yield DecodeRequest(batch, len(batch), start + len(batch), is_prefill=True)
            raise_if_set(self._cancel)
            if len(slot.tokens) < start:
                raise SlotLostError
            if len(slot.tokens) > start:
                yield from map(self._score, slot.sequence.logits)

    def _score(self, logits: Logits) -> Logprob:
        token, place, sampler = self._tokens[self._done], self._places[self._done], self._sampler
        self._done += 1
        mask, matcher = None, self._matcher if place.section == "answer" else None
        if matcher:
            mask = matcher.mask(logits, sampler.shortlist)
            mask[self._model.table.ends] = matcher.is_complete()
            if not matcher.accept(token):  # The reply was edited, or written without this format.
                mask = self._matcher = None
        sampler.pick(logits, mask)
        logprob = self._reader.read(logits, token, sampler.removed_by)
        sampler.accept(token)
        return replace(logprob, section=place.section, span=place.span)

    def _find_places(self, thought: str, answer: str) -> list[Logprob]:
        """Return, for each token, an empty `Logprob` that says where its text is."""
        spans, places = TokenSpans(), list[Logprob]()
        for token in self._tokens:
            spans.add(Logprob(b"", 0, ()), self._model.table.vocabulary.piece(token))
        # A thought that stands within the answer's text has been moved out of it.
        length = common_prefix(*(list(map(ord, reversed(it))) for it in (spans.unplaced, answer)))
        before = spans.unplaced[: len(spans.unplaced) - length]
        if thought and (at := before.find(thought)) >= 0:
            places += spans.place_at(at, len(thought), "reasoning")
        at = len(spans.unplaced) - length
        places += spans.place_at(at, length, "answer", skipping=len(answer) - length)
        return [*places, *spans.finish()]
