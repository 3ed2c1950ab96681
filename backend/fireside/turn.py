"""One turn: render the conversation, fit it, bring the memory in step with it, generate."""

import functools
from collections.abc import Generator

from fireside.decode.loop import Pace, generate
from fireside.decode.pipeline import Pipeline
from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler, draw_seed
from fireside.memory.context import Aim, Context
from fireside.prompt.layout import Layout
from fireside.prompt.render import Renderer
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, FiresideError, InputError
from fireside.values.events import ContextUse, Event, Finish, Notice, PromptView, Reply
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.template import reverse_prompts
from fireside.values.timeline import Timeline

_LONGEST_REPLY_IN_WINDOWS = 4


class Turn:
    def __init__(
        self, context: Context, info: ModelInfo, request: TurnRequest, cancel: Cancel
    ) -> None:
        self._pace = Pace()
        self._context = context
        self._info = info
        self._request = request
        self._cancel = cancel
        self._sampling = request.sampling or info.sampling
        self._vocabulary = context.memory.weights.vocabulary
        self._seed = draw_seed(self._sampling)
        self._reader: ReplyReader | None = None
        self._dropped: tuple[int, ...] = ()
        self._prompt_tokens = self._reused = 0
        self._has_overflowed = False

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
        aim, window = self._aim_at(self._layout.tokens), self._info.context
        prompt = aim.timeline.visible.tolist()
        pipeline = Pipeline(self._vocabulary, self._sampling, self._seed, prompt, window)
        self._prompt_tokens = len(prompt)
        self._reader = ReplyReader(
            self._vocabulary.piece,
            self._vocabulary.specials,
            reverse_prompts([*self._renderer.stops, *self._request.stop]),
            open_reasoning=self._layout.rendered.open_reasoning,
            is_continuation=self._layout.rendered.is_continuation,
        )
        if self._renderer.warning:
            yield Notice(self._renderer.warning)
        yield self._use(len(prompt))
        self._reused = yield from self._context.sync(aim, self._cancel)
        return (
            yield from generate(
                self._context,
                Sampler(pipeline, self._vocabulary.size),
                self._reader,
                self._pace,
                limit=self._sampling.max_tokens or _LONGEST_REPLY_IN_WINDOWS * window,
                make_room=None if self._request.overflow.mode == "stop" else self._make_room,
                report_use=self._use,
                cancel=self._cancel,
            )
        )

    def _make_room(self, token: int) -> Generator[Event, None, None]:
        if not self._has_overflowed:  # Regenerating this reply will want the prompt as it was.
            self._has_overflowed = True
            self._context.save()
        aim = self._aim_at([*self._context.holding().timeline.history.tolist(), token])
        yield self._use(len(aim.timeline.visible))
        yield from self._context.sync(aim, self._cancel)

    def _aim_at(self, history: list[int]) -> Aim:
        layout = self._layout
        cut = layout.cut(len(history))
        self._dropped = layout.dropped_messages(cut)
        return Aim(
            Timeline.of(history, cut.spans),
            may_shift=self._request.overflow.mode == "shift",
            resume_points=layout.resume_points if self._context.memory.needs_checkpoints else (),
            chat=self._request.chat,
        )

    def _use(self, used: int) -> ContextUse:
        return ContextUse(used, self._info.context, self._dropped)

    def _summary(self, finish: Finish) -> Reply:
        return Reply(
            text=self._reader.text if self._reader else "",
            reasoning=self._reader.reasoning if self._reader else "",
            finish=finish,
            prompt_tokens=self._prompt_tokens,
            reused_tokens=self._reused,
            generated_tokens=self._pace.tokens,
            dropped_messages=len(self._dropped),
            first_token_seconds=self._pace.first_token_seconds,
            tokens_per_second=self._pace.tokens_per_second,
            seed=self._seed,
            gpu=self._info.gpu,
        )
