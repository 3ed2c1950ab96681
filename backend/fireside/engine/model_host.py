"""The worker's model: loading and freeing it, and starting each kind of request on it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fireside.files import journal
from fireside.files.cache_folder import CacheFolder
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import ModelError, UnavailableError
from fireside.values.events import Notice
from fireside.values.request import TurnRequest
from fireside.values.work import (
    ClientTurn,
    Count,
    DeleteCache,
    DeleteTiles,
    Load,
    Request,
    SaveCache,
    Score,
    Send,
    ShowPrompt,
    Ticket,
    Unload,
    Unloaded,
    finishing,
)

if TYPE_CHECKING:
    from fireside.engine.runner import ModelRunner


class ModelHost:
    """Holds at most one model. Call its methods on the engine's thread only."""

    def __init__(self, call_soon: Callable[[Callable[[], object]], None]) -> None:
        """`call_soon` has the engine's thread call a function."""
        self._call_soon = call_soon
        self.runner: ModelRunner | None = None
        self.activity = ""

    def note(self, activity: str = "") -> None:
        """Tell the crash journal what the engine is doing, if that has changed."""
        activity = activity or (self.runner.activity if self.runner else "")
        if activity != self.activity:
            self.activity = activity
            journal.note(doing=activity)

    def may_start(self, ticket: Ticket, request: Request) -> bool:
        """A request that frees the model waits for the window's turns, and ends the clients'."""
        is_void = isinstance(request, Load) and ticket.cancel.is_set()
        if self.runner and isinstance(request, Load | Unload) and not is_void:
            if not self.runner.is_replying_to_window():
                self.runner.cancel_background_work()
            return self.runner.is_idle()
        if self.runner and isinstance(request, DeleteCache):
            return not self.runner.is_replying_in(request.chat)
        return True

    def may_start_client(self, client: ClientTurn) -> bool:
        if self.runner and self._can_serve(client):
            return self.runner.has_room_for_client()
        return not (self.runner and client.engine) or self.runner.is_idle()

    def _can_serve(self, client: ClientTurn) -> bool:
        runner = self.runner
        return bool(
            runner and runner.model.info.path == client.model and not runner.has_changed_file
        )

    def start(self, request: Request, cancel: Cancel, send: Send) -> None:
        """Carry out a request, or hand it to the runner."""
        if not isinstance(request, TurnRequest | Score | ShowPrompt | Count):
            self.note("load" if isinstance(request, Load) else "save")
            done = finishing(lambda: self._handle(request, cancel, send))
            self.note()
            send(done)
        elif (done := finishing(lambda: self._hand_over(request, cancel, send))).error:
            send(done)

    def start_client(self, client: ClientTurn) -> None:
        def start() -> None:
            raise_if_set(client.cancel)
            if not self._can_serve(client):
                if client.engine is None:
                    raise UnavailableError("That model is no longer loaded in Fireside's window.")
                self.note("load")
                load = Load(client.model, client.engine, is_for_server=True)
                self._load(load, client.cancel, client.send)
            assert self.runner
            request = client.request(self.runner.model.info)
            self.runner.reply(request, client.cancel, client.send, is_client=True)

        if (done := finishing(start)).error:
            client.send(done)

    def run_idle(self, request: TurnRequest, cancel: Cancel, send: Send) -> None:
        def run() -> None:
            raise_if_set(cancel)
            if self.runner is None:
                raise ModelError("No model is loaded.")
            self.note("reply")
            send(self.runner.model.run_idle(request, cancel))

        send(finishing(run))

    def _hand_over(
        self, request: TurnRequest | Score | ShowPrompt | Count, cancel: Cancel, send: Send
    ) -> None:
        """Start a request that the runner will answer, `Done` included."""
        if self.runner is None:
            raise ModelError("No model is loaded.")
        if isinstance(request, TurnRequest):
            self.runner.reply(request, cancel, send)
        elif isinstance(request, Score):
            self.runner.score(request.turn, cancel, send)
        else:
            self.runner.preview(request, cancel, send)

    def _handle(self, request: Request, cancel: Cancel, send: Send) -> None:
        if self.runner:  # Its slot must be idle, to be saved or cleared.
            self.runner.stop_reading_ahead()
        match request:
            case Load():
                self._load(request, cancel, send)
            case Unload():
                self._unload()
                journal.note(model="")
                send(Unloaded())
            case SaveCache() if self.runner:
                self.runner.model.slots.save(clients=False)
            case DeleteCache(chat):
                if self.runner:
                    self.runner.forget(chat)
                CacheFolder().forget_chat(chat)
            case DeleteTiles(chat, digest):
                if self.runner and self.runner.model.encoder:
                    self.runner.model.encoder.stop(digest)
                CacheFolder().forget_picture(chat, digest)

    def _load(self, request: Load, cancel: Cancel, send: Send) -> None:
        raise_if_set(cancel)
        journal.note(model=str(request.path), state="")
        try:
            # Imported here, so that llama.cpp starts on this thread and after the window.
            from fireside.engine.loaded_model import LoadedModel
            from fireside.engine.runner import ModelRunner
            from fireside.models.inspect import inspect_model

            file = inspect_model(request.path)  # Most bad files thus leave the model in use.
            self._unload()
            send(Unloaded())
            model = LoadedModel(
                file,
                request.engine,
                cancel,
                send,
                tunes=request.tunes,
                is_for_server=request.is_for_server,
            )
            self.runner = ModelRunner(model, self._call_soon)
            send(model.info)
            while model.allocator.notices:
                send(Notice(model.allocator.notices.pop(0)))
        finally:
            journal.note(model=str(self.runner.model.info.path) if self.runner else "")

    def _unload(self) -> None:
        runner, self.runner = self.runner, None
        if runner:
            runner.close()
