"""Reading ahead: prefilling a turn that may come, before anyone waits for it."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace

from fireside.engine.job import Step
from fireside.engine.tool_calling import ToolCalling
from fireside.engine.turn_prompt import ModelResources, TurnPrompt
from fireside.formats.matchers import matcher_for
from fireside.kv_cache.decode_request import DecodeRequest, SlotLostError
from fireside.values.cancel import Cancel
from fireside.values.format import Format
from fireside.values.text import finished_words
from fireside.values.timeline import Timeline
from fireside.values.work import ReadAhead

_MORE = "~"  # Stands for the rest of a message being typed. It is one token, so it fits.


class ReadAheadTurn:
    """A turn that prefills and generates nothing.

    Making one does the work that needs no KV cache, so any thread may.
    """

    def __init__(self, model: ModelResources, ahead: ReadAhead, cancel: Cancel) -> None:
        # The end of a prompt needs a checkpoint, which is too large to take at each pause.
        is_whole = ahead.is_whole and not model.needs_checkpoints
        self._model, self._is_whole, self._cancel = model, is_whole, cancel
        request = ahead.turn
        if not is_whole:
            *earlier, last = request.messages
            typed = finished_words(last.content) if ahead.is_whole else last.content
            last = replace(last, content=typed + _MORE)
            request = replace(request, messages=(*earlier, last))
        prompt = self._prompt = TurnPrompt(model, request, cancel)
        end = None if is_whole else prompt.layout.tokens_before(_MORE)
        whole = prompt.target.timeline
        timeline = Timeline(whole.history[:end], whole.kept[:end])
        # The ends of the system prompt and of the pictures stay. Other points move with each key.
        fixed = [*sorted(prompt.target.resume_points)[:1], *prompt.layout.after_images]
        prompt.target = replace(
            prompt.target, timeline=timeline, resume_points=fixed, is_read_ahead=True
        )
        if request.callable_tools:
            with closing(ToolCalling(request, prompt.renderer, model.table, cancel).matcher) as it:
                it.start()
        if isinstance(request.constraint, Format):
            with closing(matcher_for(request.constraint, model.table, cancel)) as matcher:
                matcher.start()  # Builds its tables, which the turn will find ready.

    def run(self) -> Generator[Step, None, None]:
        """Prefill up to the reply or, if the last message may yet grow, to that message's end."""
        prompt, speculation = self._prompt, self._model.speculation
        if not prompt.target.length:
            return
        yield from prompt.acquire_slot()
        if self._is_whole or not prompt.slot.holds(prompt.target):
            yield from prompt.sync()
        if speculation and speculation.draft_model and prompt.slot.tokens:
            batches = speculation.draft_model.catch_up(prompt.slot.prefix().timeline, self._cancel)
            with suppress(SlotLostError), closing(batches):
                while speculation.is_alone() and next(batches, None):
                    yield DecodeRequest.pause(0)
