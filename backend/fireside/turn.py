"""One turn: render the conversation, bring the memory in step with it, generate."""

from collections.abc import Generator

from fireside.decode.loop import Pace, generate
from fireside.decode.reader import ReplyReader
from fireside.decode.sampling import Sampler, draw_seed
from fireside.memory.context import Context
from fireside.prompt.render import Renderer
from fireside.prompt.tokenize import tokenize
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError, ModelError, TemplateError
from fireside.values.events import Event, Finish, Notice, Prompt, Reply
from fireside.values.messages import Message
from fireside.values.request import TurnRequest
from fireside.values.template import Template, reverse_prompts
from fireside.values.tokens import common_prefix

_SPARE_TOKENS = 4
_MOST_REREAD_TO_REGENERATE = 16


class Turn:
    """Making one renders and tokenizes the prompt; only `run` touches the model's memory."""

    def __init__(self, context: Context, template: Template, request: TurnRequest) -> None:
        self._pace = Pace()
        self._context = context
        self._request = request
        self._vocabulary = context.memory.weights.vocabulary
        self._renderer = Renderer(template, self._vocabulary.markup)
        self._rendered = self._renderer.render(request.system, request.messages)
        self._tokens = tokenize(self._rendered.guarded, self._vocabulary)
        self._seed = draw_seed(request.sampling)
        self._reused = 0

    def prompt(self) -> Prompt:
        text, bos = self._rendered.guarded.text, self._vocabulary.markup.bos
        is_written = text.startswith(bos) and 1 not in self._rendered.guarded.cuts
        if self._vocabulary.wanted_bos is not None and not is_written:
            text = bos + text
        return Prompt(text, tuple(self._tokens))

    def run(self, cancel: Cancel) -> Generator[Event, None, None]:
        """Yield the turn's events. A failure in mid-reply is raised after the `Reply`."""
        self._require_room()
        if self._renderer.warning:
            yield Notice(self._renderer.warning)
        reader = ReplyReader(
            self._vocabulary.piece,
            self._vocabulary.specials,
            reverse_prompts([*self._renderer.stops, *self._request.stop]),
            open_reasoning=self._rendered.open_reasoning,
            is_continuation=self._rendered.is_continuation,
        )
        failure = None
        try:
            finish = yield from self._reply(reader, cancel)
        except ModelError as error:
            finish, failure = "error", error
        yield from reader.finish()
        yield self._summary(reader, "stop" if reader.stopped and not failure else finish)
        if failure:
            raise failure

    def _reply(self, reader: ReplyReader, cancel: Cancel) -> Generator[Event, None, Finish]:
        sampling = self._request.sampling
        self._reused = yield from self._context.sync(self._tokens, cancel, self._checkpoints())
        context, limit = self._context, sampling.max_tokens
        sampler = Sampler(self._vocabulary, sampling, self._seed, self._tokens, context.memory.size)
        return (
            yield from generate(context, sampler, reader, self._pace, limit=limit, cancel=cancel)
        )

    def _require_room(self) -> None:
        count, size = len(self._tokens), self._context.memory.size
        if not count:
            raise InputError("The prompt is empty.")
        if count + _SPARE_TOKENS > size:
            raise InputError(
                f"With this message the chat is {count:,} tokens long, and the model's window "
                f"holds {size:,}. Shorten the message or start a new chat."
            )

    def _checkpoints(self) -> set[int]:
        """Return the lengths that the next turn, or this one done again, will come back to."""
        if not self._context.memory.needs_checkpoints:
            return set()
        last = len(self._tokens) - 1
        later = (*self._request.messages, Message("assistant", "."), Message("user", "."))
        try:
            following = self._renderer.render(self._request.system, later).guarded
        except TemplateError:
            return {last}
        shared = min(last, common_prefix(self._tokens, tokenize(following, self._vocabulary)))
        return {shared} if last - shared < _MOST_REREAD_TO_REGENERATE else {shared, last}

    def _summary(self, reader: ReplyReader, finish: Finish) -> Reply:
        return Reply(
            text=reader.text,
            reasoning=reader.reasoning,
            finish=finish,
            prompt_tokens=len(self._tokens),
            reused_tokens=self._reused,
            generated_tokens=self._pace.tokens,
            dropped_messages=0,
            first_token_seconds=self._pace.first_token_seconds,
            tokens_per_second=self._pace.tokens_per_second,
            seed=self._seed,
            gpu=self._context.memory.weights.gpu,
        )
