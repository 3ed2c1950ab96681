"""One request's prompt: its tokens, what a full context drops of them, and how it is shown."""

import bisect
import functools
import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fireside.prompt.chat_tokenizer import ChatTokenizer
from fireside.prompt.fitting import SPARE_TOKENS, Cut, fit, joined
from fireside.prompt.markers import marker_spans
from fireside.prompt.render import Renderer
from fireside.prompt.tokenized_chat import moved, moved_images
from fireside.values.errors import TemplateError
from fireside.values.events import PromptView, Room
from fireside.values.messages import Message, amended
from fireside.values.request import TurnRequest
from fireside.values.tile_ids import tiles_in
from fireside.values.timeline import Timeline, common_prefix
from fireside.values.tool_history import earlier_results

_MOST_REREAD_TO_REGENERATE = 16
_ROOM_FOR_A_QUESTION = 128
_ROOM_FOR_A_STEP = 512
_CLEARED = "(This result was dropped to make room.)"


class Layout:
    """A tokenized request, fitted to the context.

    Making one renders and tokenizes, and so do `resume_points` and `find_turns`.
    """

    def __init__(self, renderer: Renderer, chats: ChatTokenizer, request: TurnRequest) -> None:
        self._renderer, self._chats, self._request = renderer, chats, request
        self._chat = chats.tokenize(renderer, request.system, request.messages)
        self._cleared: list[int] = []
        self._clear_old_results()
        self.rendered, self.tokens = self._chat.rendered, self._chat.tokens
        self.images = self._chat.images

    def cut(self, reply: Sequence[int] = ()) -> Cut:
        """Return what to drop, once the prompt is followed by these tokens of a reply."""
        context, length = self._chats.context, len(self.tokens) + len(reply)
        if max(length, len(self.tokens) + SPARE_TOKENS) <= context:
            return Cut()
        request = self._request
        cut = fit(
            self._chat.turns,
            length,
            context,
            request.overflow,
            has_tools=bool(request.listed_tools),
            ends_with_images=bool(self.images and request.messages[-1].shown_images),
        )
        return cut.sparing(self._marker_tokens(reply), length) if cut.of_reply else cut

    def find_turns(self) -> None:
        """Do now the rendering that the first `cut` of a full context would do."""
        with suppress(TemplateError):  # The cut will report it, if the context ever fills.
            _ = self._chat.turns

    def tokens_before(self, text: str) -> int:
        """Return how many tokens come before the last `text` in the prompt, or 0 without one."""
        guarded = self.rendered.guarded
        if (at := guarded.text.rfind(text)) <= 0:
            return 0
        after = self._chats.tokenizer.count_from(guarded, at, self._renderer.cancel)
        return max(0, len(self.tokens) - after)

    def dropped_messages(self, cut: Cut) -> tuple[int, ...]:
        messages, spans = self._request.messages, joined(turn.messages for turn in cut.turns)
        gone = [at for span in spans for at in span if messages[at].role != "system"]
        return (*gone, *self._cleared)

    @property
    def head_length(self) -> int:
        """The tokens before the first message's text, which another chat will share."""
        return self._chat.turns[0].tokens.start

    @functools.cached_property
    def resume_points(self) -> set[int]:
        """The lengths that another chat, the next turn or this one again will share."""
        last, turns = len(self.tokens) - 1, self._chat.turns
        later = (*self._request.messages, Message("assistant", "."), Message("user", "."))
        try:
            following = self._chats.tokenize(self._renderer, self._request.system, later)
        except TemplateError:
            return {last}
        shared = min(last, common_prefix(self.tokens, following.tokens))
        again = {last} if last - shared >= _MOST_REREAD_TO_REGENERATE else set()
        # A long message is often a document, with a question at its end that will change.
        is_long = len(turns[-1].tokens) > 2 * _ROOM_FOR_A_QUESTION
        document = {shared - _ROOM_FOR_A_QUESTION} if is_long else set()
        return {self.head_length, shared, *again, *document, *self.after_images}

    @property
    def after_images(self) -> set[int]:
        """The length up to the end of the last turn's last picture, if it has one."""
        start = self._chat.turns[-1].tokens.start if self.images else len(self.tokens)
        return {start + tile.stop for tile in tiles_in(self.tokens[start:-1])[-1:]}

    def room(self) -> Room:
        """Raises `TooLongError` if there is none."""
        context, dropped = self._chats.context, self.dropped_messages(self.cut())
        return Room(context, context - self._staying() - SPARE_TOKENS, dropped)

    def view(self) -> PromptView:
        cut, vocabulary = self.cut(), self._chats.tokenizer.vocabulary
        text, controls, dropped = self._chat.text, self._chat.controls, self._characters_of(cut)
        bos, images = vocabulary.markup.bos, self.images
        has_bos = text.startswith(bos) and 1 not in self.rendered.guarded.cuts
        if vocabulary.wanted_bos is not None and not has_bos:
            text, dropped = bos + text, moved(dropped, len(bos))
            controls = [range(len(bos)), *moved(controls, len(bos))]
            images = moved_images(images, len(bos))
        count, cancel = self._chats.tokenizer.count_image, self._renderer.cancel
        return PromptView(
            text=text,
            controls=tuple(controls),
            dropped=tuple(dropped),
            tokens=tuple(Timeline.of(self.tokens, cut.spans).visible.tolist()),
            dropped_tokens=sum(map(len, cut.spans)),
            dropped_messages=self.dropped_messages(cut),
            context=self._chats.context,
            images=images,
            image_tokens=tuple(count(each.image, cancel) for each in images),
        )

    def _staying(self) -> int:
        """Return how many tokens are left once every turn that may be dropped is."""
        turns = [] if self._request.overflow.mode == "stop" else self._chat.turns[:-1]
        return len(self._chat.tokens) - sum(len(it.tokens) for it in turns if not it.is_pinned)

    def _clear_old_results(self) -> None:
        """A turn of many tool calls can outgrow the context alone. Its oldest results make room."""
        request, context = self._request, self._chats.context
        most = context - min(_ROOM_FOR_A_STEP, context // 8)
        if len(self._chat.tokens) <= most or request.overflow.mode == "stop":
            return
        messages = list(request.messages)
        for at in earlier_results(messages):
            if self._staying() <= most:
                break
            if len((old := messages[at]).content) > len(_CLEARED) or old.images:
                parts = [each for each in old.parts if each not in old.images]
                messages[at] = amended(old, content=_CLEARED, parts=parts)
                self._cleared.append(at)
                self._request = replace(request, messages=tuple(messages))
                self._chat = self._chats.tokenize(self._renderer, request.system, tuple(messages))

    def _marker_tokens(self, more: Sequence[int]) -> list[range]:
        """Return where the reply opens and closes its thought, which a cut must leave it."""
        start = self._chat.turns[-1].tokens.stop
        pieces = self._spelled([*self.tokens[start:].tolist(), *more])
        ends = list(itertools.accumulate(map(len, pieces)))
        spans = marker_spans(b"".join(pieces), self._renderer.markers)
        tokens = (
            range(bisect.bisect(ends, it.start), bisect.bisect_left(ends, it.stop) + 1)
            for it in spans
        )
        return moved(tokens, start)

    def _spelled(self, tokens: Sequence[int]) -> list[bytes]:
        vocabulary = self._chats.tokenizer.vocabulary
        texts = {it: vocabulary.piece(it) or vocabulary.spelling(it).encode() for it in set(tokens)}
        return [texts[each] for each in tokens]

    def _characters_of(self, cut: Cut) -> list[range]:
        def offset(token: int) -> int:
            turn = self._chat.turns[-1]
            before = b"".join(self._spelled(self.tokens[turn.tokens.stop : token].tolist()))
            return turn.characters.stop + len(before.decode(errors="ignore"))

        of_reply = (range(offset(span.start), offset(span.stop)) for span in cut.of_reply)
        return joined([*(turn.characters for turn in cut.turns), *of_reply])
