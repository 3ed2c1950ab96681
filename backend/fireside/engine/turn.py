"""One turn: render the conversation, fit it, bring the memory in step with it, generate."""

import functools
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Protocol

from fireside.decode.constrained import ConstrainedSampler, ConstraintStart
from fireside.decode.feeder import Speculation, TokenFeeder
from fireside.decode.loop import Room, generate
from fireside.decode.reader import ReplyReader
from fireside.decode.sampler_chain import SamplerChain
from fireside.decode.sampling import Sampler, draw_seed
from fireside.decode.timer import TokenTimer
from fireside.formats.check import check, violation
from fireside.formats.matchers import matcher_for
from fireside.formats.table import TokenTable
from fireside.kv_cache.slot import Slot
from fireside.kv_cache.target import SyncTarget
from fireside.prompt.layout import Layout
from fireside.prompt.render import Renderer
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError, InputError
from fireside.values.events import ContextUse, Event, Finish, Notice, Progress, PromptView, Reply
from fireside.values.format import Format
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.template import reverse_prompts
from fireside.values.timeline import Timeline

_LONGEST_REPLY_IN_WINDOWS = 4


@dataclass(frozen=True)
class ModelResources:
    """What a loaded model lends to each turn."""

    context: Slot
    info: ModelInfo
    table: TokenTable
    drafting: Speculation | None


class Host(Protocol):
    """Whoever a guest's turn gives way to."""

    def is_owner_waiting(self) -> bool: ...

    def serve_owner(self) -> bool:
        """Return whether the turn may go on. The context may hold anything by then."""


class Turn:
    def __init__(
        self,
        machinery: ModelResources,
        request: TurnRequest,
        cancel: Cancel,
        host: Host | None = None,
    ) -> None:
        self._host = host
        self._timer = TokenTimer()
        self._context, self._info = machinery.context, machinery.info
        self._table, self._drafting = machinery.table, machinery.drafting
        self._request = request
        self._cancel = cancel
        self._sampling = request.sampling or self._info.sampling
        self._vocabulary = self._context.memory.weights.vocabulary
        self._seed = draw_seed(self._sampling)
        self._reader: ReplyReader | None = None
        self._dropped: tuple[int, ...] = ()
        self._prompt_tokens = self._reused = 0
        self._has_overflowed = False
        self._problem = "It was cut short."

    def view(self) -> PromptView:
        return self._layout.view()

    def run(self) -> Generator[Event, None, None]:
        """Yield the turn's events. A failure in mid-reply is raised after the `Reply`."""
        failure = None
        try:
            finish = yield from self._reply()
        except CancelledError:
            finish = "cancelled"
        except FiresideError as error:
            if self._reader is None:
                raise
            finish, failure = "error", error
        if self._reader:
            yield from self._reader.finish()
            finish = "stop" if self._reader.stopped and not failure else finish
        yield self._summary(finish)
        if failure:
            raise failure

    def read_ahead(self, up_to: str = "") -> Iterator[Progress]:
        """Do what `run` will do before its first token, or only as far as the text `up_to`."""
        target = replace(self._target_for(self._layout.tokens), is_tentative=True)
        if up_to:
            end = self._layout.tokens_before(up_to)
            target = replace(
                target, timeline=Timeline(target.timeline.history[:end], target.timeline.kept[:end])
            )
        if len(target.timeline.visible) and not (up_to and self._context.holds(target)):
            yield from self._context.sync(target, self._cancel)
        if isinstance(self._request.constraint, Format):  # Builds its tables.
            follower = matcher_for(self._request.constraint, self._table, self._cancel)
            follower.start()
        if self._drafting and (small := self._drafting.draft_model) and self._context.tokens:
            yield from small.catch_up(self._context.prefix().timeline, self._cancel)

    @functools.cached_property
    def _renderer(self) -> Renderer:
        template = self._request.template or self._info.template
        return Renderer(template, self._info.markup, self._cancel, self._request.reasoning)

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout(self._renderer, self._vocabulary, self._request, self._info.context)

    def _reply(self) -> Generator[Event, None, Finish]:
        if not self._layout.tokens:
            raise InputError("The prompt is empty.")
        target, window = self._target_for(self._layout.tokens), self._info.context
        prompt = target.timeline.visible.tolist()
        pipeline = SamplerChain(self._vocabulary, self._sampling, self._seed, prompt, window)
        sampler, reader = Sampler(pipeline, self._vocabulary.size), self._new_reader()
        guide = self._guide(sampler, reader)
        self._reader, self._prompt_tokens = reader, len(prompt)
        yield from map(Notice, filter(None, self._warnings()))
        yield self._use(len(prompt))
        self._reused = yield from self._sync(target)
        room = Room(
            limit=self._sampling.max_tokens or _LONGEST_REPLY_IN_WINDOWS * window,
            make=None if self._request.overflow.mode == "stop" else self._make_room,
            report=self._use,
            is_wanted=self._is_in_the_way,
            lend=self._lend,
        )
        feed = TokenFeeder(self._context, self._drafting, self._cancel)
        finish = yield from generate(
            feed, guide or sampler, reader, self._timer, room, self._cancel
        )
        feed.drop_guesses()
        if guide and finish == "end":
            self._problem = self._judge(guide)
        return finish

    def _new_reader(self) -> ReplyReader:
        stops = [*self._renderer.stops, *self._request.stop]
        is_plain, rendered = self._request.is_plain_text, self._layout.rendered
        reader = ReplyReader(
            self._vocabulary.piece,
            self._vocabulary.specials,
            reverse_prompts(stops) if self._request.constraint is None else (),
            open_reasoning=None if is_plain else rendered.open_reasoning,
            is_continuation=rendered.is_continuation,
        )
        if is_plain:
            reader.take_literally()
        return reader

    def _guide(self, sampler: Sampler, reader: ReplyReader) -> ConstrainedSampler | None:
        request = self._request
        if request.constraint is None:
            if request.triggers:
                raise InputError("A trigger needs a constraint.")
            return None
        last = next(each for each in reversed(request.messages) if each.role != "system")
        tags = self._renderer.reasoning_openings() if request.reasoning is not False else []
        if isinstance(request.constraint, Format):  # A grammar that has the tag means it itself.
            tags = [each for each in tags if each not in request.constraint.text]
        beginning = ConstraintStart(
            triggers=request.triggers,
            openings=list(map(self._table.tokenize_with_tags, tags)),
            text=last.content if last.role == "assistant" else "",
        )
        follower = matcher_for(request.constraint, self._table, self._cancel)
        return ConstrainedSampler(follower, self._table, sampler, reader, beginning)

    def _warnings(self) -> Iterator[str]:
        yield self._renderer.warning
        if isinstance(self._request.constraint, Format):
            yield check(self._request.constraint, self._cancel).warning

    def _judge(self, guide: ConstrainedSampler) -> str:
        """Return what is wrong with a reply that has ended."""
        if self._request.triggers and not guide.has_begun:
            return "No trigger came, so there is no document."
        if not isinstance(self._request.constraint, Format):
            return ""
        try:
            document = guide.document.decode()
        except UnicodeDecodeError:
            return "It holds bytes that are not text."
        return violation(self._request.constraint, document, self._cancel)

    def _make_room(self, unread: list[int]) -> Generator[Event, None, None]:
        if not self._has_overflowed:  # Regenerating this reply will want the prompt as it was.
            self._has_overflowed = True
            self._context.save()
        target = self._target_for(self._context.timeline_with(unread).history.tolist())
        yield self._use(len(target.timeline.visible))
        yield from self._sync(target)

    def _sync(self, target: SyncTarget) -> Generator[Progress, None, int]:
        while not self._cancel.is_set():
            with closing(self._context.sync(target, self._cancel)) as batches:
                try:
                    while not self._is_in_the_way():
                        yield next(batches)
                except StopIteration as finished:
                    return int(finished.value)
            self._step_aside()
        return 0

    def _lend(self, unread: list[int]) -> Iterator[Event]:
        target = self._target_for(self._context.timeline_with(unread).history.tolist())
        self._step_aside()
        yield from self._sync(target)

    def _is_in_the_way(self) -> bool:
        return self._host is not None and self._host.is_owner_waiting()

    def _step_aside(self) -> None:
        self._table.give_up_matcher()
        if self._host and not self._host.serve_owner():
            self._cancel.set()

    def _target_for(self, history: list[int]) -> SyncTarget:
        layout = self._layout
        cut = layout.cut(len(history))
        self._dropped = layout.dropped_messages(cut)
        return SyncTarget(
            Timeline.of(history, cut.spans),
            may_shift=self._request.overflow.mode == "shift",
            resume_points=layout.resume_points if self._context.memory.needs_checkpoints else (),
            chat=self._request.chat,
            is_guest=self._host is not None,
        )

    def _use(self, used: int) -> ContextUse:
        return ContextUse(used, self._info.context, self._dropped)

    def _summary(self, finish: Finish) -> Reply:
        is_free = self._request.constraint is None
        return Reply(
            text=self._reader.text if self._reader else "",
            reasoning=self._reader.reasoning if self._reader else "",
            finish=finish,
            prompt_tokens=self._prompt_tokens,
            reused_tokens=self._reused,
            generated_tokens=self._timer.tokens,
            dropped_messages=len(self._dropped),
            first_token_seconds=self._timer.first_token_seconds,
            tokens_per_second=self._timer.tokens_per_second,
            seed=self._seed,
            gpu=self._info.gpu,
            valid=None if is_free else not self._problem,
            problem="" if is_free else self._problem,
        )
