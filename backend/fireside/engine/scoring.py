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
from fireside.values.logprobs import Logprob, Section
from fireside.values.messages import Message, amended
from fireside.values.request import TurnRequest
from fireside.values.timeline import common_prefix


class ScoringTurn:
    """Goes through the last message of a request as if the model were writing it.

    Its sampling and its format decide only which alternatives count as removed.
    """

    def __init__(self, model: ModelResources, request: TurnRequest, cancel: Cancel) -> None:
        """This renders and tokenizes, and needs no KV cache, so any thread may."""
        self._model, self._request, self._cancel = model, request, cancel
        earlier, reply = _parted(request.messages)
        asked = replace(request, messages=_before_a_reply(earlier), group="")
        prompt = self._prompt = TurnPrompt(model, asked, cancel, is_temporary=True)
        if not prompt.target.length:
            raise InputError("The prompt is empty.")
        self._tokens = self._tokenize(earlier, reply)
        self._places = self._find_places(earlier, reply)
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
            # It asks for all, which tells whether flash attention pays, but gets only one batch.
            rest = tokens[self._done - 1 : -1][:room]
            cells = start + min(len(rest), slot.context.most_outputs)
            yield DecodeRequest(rest, len(rest), cells, is_prefill=True)
            raise_if_set(self._cancel)
            if len(slot.tokens) < start:
                raise SlotLostError
            if len(slot.tokens) > start:
                yield from map(self._score, slot.sequence.logits)
                del slot.sequence.logits[:-1]  # Or another turn's batch would have them copied.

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

    def _tokenize(self, earlier: tuple[Message, ...], reply: Message) -> list[int]:
        """The reply is tokenized apart from its prompt, as it was when it was written."""
        chats, messages = self._model.chats, (*earlier, reply)
        whole = chats.tokenize(self._prompt.renderer, self._request.system, messages).rendered
        return chats.tokenizer.tokens_from(whole.guarded, whole.reply_start, self._cancel)

    def _find_places(self, earlier: tuple[Message, ...], reply: Message) -> list[Logprob]:
        """Return, for each token, an empty `Logprob` that says where its text is."""
        spans, places = self._spans_of(self._tokens), list[Logprob]()
        if reply.reasoning:  # A reply that is only a thought ends with it.
            tokens = self._tokenize(earlier, amended(reply, content=""))
            places += _place_end(
                spans, self._spans_of(tokens).unplaced, reply.reasoning, "reasoning"
            )
        places += _place_end(spans, spans.unplaced, reply.content, "answer")
        return [*places, *spans.finish()]

    def _spans_of(self, tokens: list[int]) -> TokenSpans:
        spans = TokenSpans()
        for token in tokens:
            spans.add(Logprob(b"", 0, ()), self._model.table.vocabulary.piece(token))
        return spans


def _parted(messages: tuple[Message, ...]) -> tuple[tuple[Message, ...], Message]:
    """Return all but the last reply, and its text. System messages count wherever they stand."""
    at = max((at for at, it in enumerate(messages) if it.role != "system"), default=None)
    if at is None or messages[at].role != "assistant":
        raise InputError("Only a reply can be scored.")
    return (*messages[:at], *messages[at + 1 :]), amended(messages[at], parts=())


def _before_a_reply(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """An empty reply keeps an earlier one from being continued, and lets a chat open with one."""
    shown = [each for each in messages if each.role != "system"]
    is_asked = shown and not shown[-1].can_be_continued
    return messages if is_asked else (*messages, Message("assistant", ""))


def _place_end(spans: TokenSpans, printed: str, text: str, section: Section) -> list[Logprob]:
    """Place as much of a text as `printed` ends with. A thought within it has been moved out."""
    length = common_prefix(*(list(map(ord, reversed(each))) for each in (printed, text)))
    return spans.place_at(len(printed) - length, length, section, skipping=len(text) - length)
