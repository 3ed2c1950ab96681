"""One turn: render the conversation, fit it to the context, sync a slot with it, and generate."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import replace

from fireside.decode.call_reader import CallReader
from fireside.decode.constrained import ConstrainedSampler, ConstraintStart
from fireside.decode.feeder import TokenFeeder
from fireside.decode.logprob_recorder import LogprobRecorder
from fireside.decode.loop import Constrained, TokenLoop
from fireside.decode.reader import ReplyReader
from fireside.decode.reasoning_budget import ReasoningBudget
from fireside.decode.reply_builder import ReplyBuilder
from fireside.decode.sampler_chain import SamplerChain
from fireside.decode.sampling import Sampler, draw_seed
from fireside.engine.job import Step
from fireside.engine.tool_calling import ToolCalling
from fireside.engine.turn_prompt import ModelResources, TurnPrompt
from fireside.formats.calls import call_violation
from fireside.formats.check import check, violation
from fireside.formats.matchers import GrammarMatcher, matcher_for
from fireside.kv_cache.decode_request import SlotLostError
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError, InputError
from fireside.values.events import ContextUse, Event, Finish, Notice, Reply
from fireside.values.format import Constraint, Format
from fireside.values.request import TurnRequest
from fireside.values.seeing import missing_images
from fireside.values.template import reverse_prompts

NEARLY_FULL = 128
"""With fewer tokens of the context left, it is time for `Turn.prepare_for_overflow`."""
_LONGEST_REPLY_IN_CONTEXTS = 4


class Turn:
    """The work of writing one reply.

    It has its own sampler, seed, grammar matcher and `Cancel`, so many can run side by side.
    """

    _prompt: TurnPrompt

    def __init__(
        self,
        model: ModelResources,
        request: TurnRequest,
        cancel: Cancel,
        notices: Iterable[str] = (),
    ) -> None:
        self._model, self._request, self._cancel = model, request, cancel
        self._notices, self._warnings = list(notices), list[str]()
        self._sampling = request.sampling or model.info.sampling
        self._reply = ReplyBuilder(
            request.constraint is not None,
            draw_seed(self._sampling, request.version),
            model.info.gpu,
        )
        self._prepared: TokenLoop | Exception | None = None
        self._matchers: list[GrammarMatcher] = []
        self._calls: CallReader | None = None
        self._recorder: LogprobRecorder | None = None
        self._unchecked: Callable[[], str] | None = None
        """Returns what is wrong with the document or the calls of a reply that has ended."""

    @property
    def needs_check(self) -> bool:
        """Whether its `Reply` must go through `checked` to say if it follows its constraint."""
        return self._unchecked is not None

    def prepare(self) -> None:
        """Do the work that needs no KV cache. Any thread may; `run` raises what goes wrong."""
        try:
            self._prepared = self._new_loop()
        except Exception as error:
            self._prepared = error

    def run(self) -> Generator[Step, None, None]:
        """Yield events and requests. A failure in mid-reply is raised after the `Reply`."""
        yield from map(Notice, self._notices)
        failure = None
        try:
            finish = yield from self._generate()
        except CancelledError:
            finish = "cancelled"
        except FiresideError as error:
            if self._reply.reader is None:
                raise
            finish, failure = "error", error
        finally:
            for matcher in self._matchers:
                matcher.close()
        if reader := self._reply.reader:
            yield from self._held_back(reader)
            finish = "stop" if reader.stopped and not failure else finish
        yield self._reply.build(finish)
        if failure:
            raise failure

    def prepare_for_overflow(self) -> None:
        """Find where the turns lie, so that a full context needs no rendering. Any thread may."""
        self._prompt.layout.find_turns()

    def checked(self, reply: Reply) -> Reply:
        """Return the reply with its document validated. That can be slow, so any thread may."""
        if self._unchecked is None:
            return reply
        try:
            problem = self._unchecked()
        except CancelledError:
            return replace(reply, finish="cancelled")
        if reply.finish == "tool_calls" and not problem:
            return replace(reply, valid=None, problem="")
        return replace(reply, valid=not problem, problem=problem)

    def _held_back(self, reader: ReplyReader) -> list[Event]:
        """Return the events that were waiting for more of the reply, now that it has ended."""
        pieces: list[Event] = []
        if calls := self._calls:
            pieces += calls.finish()
            self._reply.tool_calls, self._reply.cut_calls = calls.calls, calls.cut_calls
        pieces += reader.finish()
        if recorder := self._recorder:
            return [*recorder.among(pieces), *recorder.finish()]
        return pieces

    def _new_loop(self) -> TokenLoop:
        prompt = self._prompt = TurnPrompt(self._model, self._request, self._cancel)
        if not prompt.target.length:
            raise InputError("The prompt is empty.")
        vocabulary, context = self._model.table.vocabulary, self._model.chats.context
        if prompt.target.length > context - NEARLY_FULL:
            self.prepare_for_overflow()
        tokens = prompt.target.timeline.without_pictures().visible.tolist()
        chain = SamplerChain(vocabulary, self._sampling, self._reply.seed, tokens, context)
        sampler, reader = Sampler(chain, vocabulary.size), self._new_reader()
        constrained = self._for_calls(sampler, reader) or self._constrain(sampler, reader)
        self._warnings = prompt.renderer.warnings(self._request.system, self._request.messages)
        if not self._model.encoder:
            self._warnings.append(missing_images(self._request.messages))
        if isinstance(self._request.constraint, Format):
            self._warnings.append(check(self._request.constraint, self._cancel).warning)
        self._reply.reader, self._reply.prompt_tokens = reader, prompt.target.length
        if (count := self._request.logprobs) is not None:
            self._recorder = LogprobRecorder(vocabulary, sampler, reader, count)
        return TokenLoop(
            TokenFeeder(self._model.speculation, self._cancel),
            constrained or sampler,
            reader,
            (self._calls or reader).feed,
            self._reply.timer,
            budget=self._budget(reader),
            max_tokens=self._sampling.max_tokens or _LONGEST_REPLY_IN_CONTEXTS * context,
            stops_when_full=self._request.overflow.mode == "stop",
            context_use=self._context_use,
            cancel=self._cancel,
            recorder=self._recorder,
        )

    def _new_reader(self) -> ReplyReader:
        stops = [*self._prompt.renderer.stops, *self._request.stop]
        is_plain, rendered = self._request.is_plain_text, self._prompt.layout.rendered
        vocabulary = self._model.table.vocabulary
        reader = ReplyReader(
            vocabulary.piece,
            vocabulary.specials,
            reverse_prompts(stops) if self._request.constraint is None else (),
            markers=self._prompt.renderer.markers,
            open_reasoning=None if is_plain else rendered.open_reasoning,
            is_continuation=rendered.is_continuation,
        )
        if is_plain:
            reader.take_literally()
        return reader

    def _budget(self, reader: ReplyReader) -> ReasoningBudget | None:
        if (tokens := self._request.reasoning_budget) is None:
            return None
        tokenizer = self._model.chats.tokenizer
        spent = tokenizer.count(self._request.reply_so_far.reasoning, self._cancel)
        header = self._prompt.renderer.answer_header if self._calls else ""
        return ReasoningBudget(
            max(0, tokens - spent), reader, tokenizer.vocabulary.tokenize, header
        )

    def _for_calls(self, sampler: Sampler, reader: ReplyReader) -> Constrained | None:
        request = self._request
        is_within_a_document = request.constraint is not None and request.reply_so_far.full_text
        if not request.callable_tools or is_within_a_document:
            return None
        if request.triggers:
            raise InputError("A format with triggers cannot be used together with tools.")
        calling = ToolCalling(request, self._prompt.renderer, self._model.table, self._cancel)
        self._matchers.append(calling.matcher)
        document = None if request.constraint is None else self._matcher(request.constraint)
        self._calls = calling.reader(reader)
        return calling.sampler(sampler, reader, self._calls, document)

    def _matcher(self, constraint: Format | Constraint) -> GrammarMatcher:
        self._matchers.append(matcher_for(constraint, self._model.table, self._cancel))
        return self._matchers[-1]

    def _constrain(self, sampler: Sampler, reader: ReplyReader) -> ConstrainedSampler | None:
        request, table = self._request, self._model.table
        if request.constraint is None:
            if request.triggers:
                raise InputError("A trigger needs a constraint.")
            return None
        families = [] if reader.is_reasoning else self._prompt.renderer.known_markers
        tags = [each.answer for each in families]
        tags += [each.opening for each in families if request.reasoning is not False]
        if isinstance(request.constraint, Format):  # A tag in the grammar is part of the document.
            tags = [each for each in tags if each.strip() not in request.constraint.text]
        start = ConstraintStart(request.triggers, tags, request.reply_so_far.full_text)
        return ConstrainedSampler(self._matcher(request.constraint), table, sampler, reader, start)

    def _generate(self) -> Generator[Step, None, Finish]:
        assert self._prepared, "a turn is prepared before it is run"
        if isinstance(loop := self._prepared, Exception):
            raise loop
        prompt, feeder = self._prompt, loop.feeder
        yield from map(Notice, filter(None, self._warnings))
        yield self._context_use(prompt.target.length)
        yield from prompt.acquire_slot()
        dropped = prompt.dropped_messages
        self._reply.reused_tokens = yield from prompt.sync()
        if prompt.dropped_messages != dropped:  # Memory has run short meanwhile.
            yield self._context_use(prompt.target.length)
        has_overflowed, finish = False, None
        while not finish:
            feeder.resume_in(prompt.slot)
            try:
                finish = yield from loop.run()
            except SlotLostError:
                prompt.extend(feeder.reply)
                yield from prompt.acquire_slot()
                yield from prompt.sync()
                continue
            feeder.drop_guesses()
            if not finish:
                if not has_overflowed:  # Regenerating this reply will need the prompt as it was.
                    prompt.slot.save()
                has_overflowed = True
                prompt.extend(feeder.reply)
                yield self._context_use(prompt.target.length)
                yield from prompt.sync()
        return self._ended(loop) if finish == "end" else finish

    def _ended(self, loop: TokenLoop) -> Finish:
        """Note what is left to check of a reply that has come to its own end."""
        request, cancel = self._request, self._cancel
        if self._calls and (calls := self._calls.calls):
            self._unchecked = lambda: call_violation(calls, request.tools, cancel)
            return "tool_calls"
        if isinstance(constrained := loop.sampler, ConstrainedSampler):
            self._unchecked = lambda: self._violation(constrained)
        elif request.constraint is not None:
            self._unchecked = lambda: self._broken_format(loop.reader.text)
        return "end"

    def _violation(self, constrained: ConstrainedSampler) -> str:
        """Return what is wrong with a constrained reply that has ended."""
        if self._request.triggers and not constrained.has_begun:
            return "No trigger came, so there is no document."
        try:
            return self._broken_format(constrained.document.decode())
        except UnicodeDecodeError:
            is_format = isinstance(self._request.constraint, Format)
            return "It holds bytes that are not text." if is_format else ""

    def _broken_format(self, document: str) -> str:
        of = self._request.constraint
        return violation(of, document, self._cancel) if isinstance(of, Format) else ""

    def _context_use(self, used: int) -> ContextUse:
        self._reply.dropped_messages = len(self._prompt.dropped_messages)
        return ContextUse(used, self._model.chats.context, self._prompt.dropped_messages)
