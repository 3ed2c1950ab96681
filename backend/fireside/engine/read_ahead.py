"""Reading ahead: prefilling a turn that may come, before anyone waits for it."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace

from fireside.engine.job import Step
from fireside.engine.turn_prompt import ModelResources, TurnPrompt
from fireside.formats.matchers import matcher_for
from fireside.kv_cache.decode_request import DecodeRequest, SlotLostError
from fireside.values.cancel import Cancel
from fireside.values.format import Format
from fireside.values.timeline import Timeline
from fireside.values.work import ReadAhead

_MORE = "~"  # Stands for the rest of a message being typed. It is one token, so it fits.


class ReadAheadTurn:
    """A turn that prefills and generates nothing.

    Making one does the work that needs no KV cache, so any thread may.
    """

    def __init__(self, model: ModelResources, ahead: ReadAhead, cancel: Cancel) -> None:
        self._model, self._is_whole, self._cancel = model, ahead.is_whole, cancel
        request = ahead.turn
        if not ahead.is_whole:
            *earlier, last = request.messages
            last = replace(last, content=last.content + _MORE)
            request = replace(request, messages=(*earlier, last))
        prompt = self._prompt = TurnPrompt(model, request, cancel)
        end = None if ahead.is_whole else prompt.layout.tokens_before(_MORE)
        whole = prompt.target.timeline
        timeline = Timeline(whole.history[:end], whole.kept[:end])
        prompt.target = replace(prompt.target, timeline=timeline, is_read_ahead=True)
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
