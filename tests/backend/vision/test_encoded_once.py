"""A picture is encoded once, kept for as long as its chat, and never holds up Stop."""

import itertools
import signal
import sys
import threading
from contextlib import closing

import pytest

from fireside import Cancel, Engine, FiresideError, Message, Progress, Reply
from fireside.engine.worker import Worker
from fireside.files.cache_folder import CacheFolder
from fireside.native.projector import Projector, mtmd
from fireside.values.parts import Text
from fireside.values.work import ClientTurn, DeleteCache, Done, Load, ReadAhead
from tests import tiny_vision
from tests.helpers import until
from tests.seeing import answer, asking, blotches, showing

FIRST, SECOND = blotches(0), blotches(1)
TILES = 5


class Window:
    """Asks the engine's thread as the window does."""

    def __init__(self, model):
        self.model, self.answers = model, {}
        self.worker = Worker(self._note)
        self.close = self.worker.close
        self.ask(Load(model, Engine(threads=1)))

    def ask(self, request):
        return self.finish(self.worker.submit(request))

    def ask_as_client(self, request):
        client = ClientTurn(self.model, None, lambda _: request, lambda it: self._note(client, it))
        assert self.worker.admit(client)
        return self.finish(client)

    def finish(self, who):
        until(lambda: any(isinstance(each, Done) for each in self.answers.get(who, ())))
        assert self.answers[who][-1].error is None
        return next((each for each in self.answers[who] if isinstance(each, Reply)), None)

    def _note(self, who, said):
        self.answers.setdefault(who, []).append(said)


@pytest.fixture
def window(seeing_babbler, cleanup):
    return cleanup.enter_context(closing(Window(seeing_babbler)))


@pytest.fixture
def stuck(monkeypatch, cleanup):
    """Hold the first tile in the midst of its encoding, until the returned event is set."""
    release, check, checks = threading.Event(), Projector._check, itertools.count()
    release.is_reached = threading.Event()

    def held(projector, node, is_asking, data):
        if not is_asking and next(checks) == 1:
            release.is_reached.set()
            release.wait(90)
        return check(projector, node, is_asking, data)

    monkeypatch.setattr(Projector, "_check", held)
    yield release
    release.set()


def tile_files():
    return sorted(CacheFolder().path.glob("tile-*"))


def test_nothing_that_a_user_does_encodes_it_again(load_inner, any_seeing_babbler, encoded):
    model = load_inner(any_seeing_babbler)
    first = answer(model, showing(FIRST), chat="a").text
    tiles = len(encoded)
    answer(model, showing(FIRST), chat="a")
    answer(model, showing(FIRST, text="and now"), chat="a")
    answer(model, showing(Text("look"), FIRST), chat="a")
    answer(model, showing(), chat="b")
    answer(model, showing(FIRST, FIRST), chat="c")
    model.close()
    restarted = load_inner(any_seeing_babbler)
    answer(restarted, showing(FIRST), chat="a", system="a system prompt moves everything")
    assert answer(restarted, showing(FIRST), chat="a", reuses_cache=False).text == first
    assert len(encoded) == tiles > 0


def test_a_reopened_chat_reads_only_the_new_question(load_inner, any_seeing_babbler):
    model, images = load_inner(any_seeing_babbler), [blotches(seed) for seed in range(3)]
    reply = answer(model, showing(*images), chat="a")
    model.close()
    messages = (showing(*images), Message("assistant", reply.text), showing(text="why"))
    later = answer(load_inner(any_seeing_babbler), *messages, chat="a")
    assert later.reused_tokens >= reply.prompt_tokens


def test_an_edit_after_a_picture_does_not_read_it_again(load_inner, any_seeing_babbler):
    model = load_inner(any_seeing_babbler)
    answer(model, showing(FIRST, text="a long question " * 10))
    reply = answer(model, showing(FIRST, text="why"))
    assert reply.reused_tokens >= model.count(FIRST, Cancel())


def test_progress_counts_the_tiles_that_are_new(load_inner, seeing_babbler):
    def encoding(*images):
        events = model.run(asking(showing(*images)), Cancel())
        progress = (each for each in events if isinstance(each, Progress))
        return [(each.done, each.total) for each in progress if each.stage == "encode"]

    model, expected = load_inner(seeing_babbler), [(done, TILES) for done in range(TILES + 1)]
    assert encoding(FIRST, FIRST) == expected
    assert encoding(SECOND, FIRST) == expected
    assert encoding(FIRST, SECOND) == []


def test_another_projector_does_not_get_these_tiles(load_inner, seeing_babbler, tmp_path):
    other = tiny_vision.write_projector(tmp_path / "other.gguf", seed=1)
    messages = [showing(FIRST, SECOND, blotches(2))]
    expected = answer(load_inner(seeing_babbler, mmproj=other, cache=False), *messages).text
    with closing(load_inner(seeing_babbler)) as model:
        assert answer(model, *messages).text != expected
    assert answer(load_inner(seeing_babbler, mmproj=other), *messages).text == expected


@pytest.mark.parametrize("length", [0, 20, -4])
def test_a_damaged_file_is_only_encoded_again(load_inner, seeing_babbler, encoded, length):
    expected = answer(load_inner(seeing_babbler), showing(FIRST)).text
    file = tile_files()[0]
    file.write_bytes(file.read_bytes()[:length])
    assert answer(load_inner(seeing_babbler), showing(FIRST)).text == expected
    assert len(encoded) == TILES + 1


def test_without_the_prompt_cache_nothing_is_written(load_inner, seeing_babbler, encoded):
    model = load_inner(seeing_babbler, cache=False)
    for system in ("one", "two"):
        answer(model, showing(FIRST), system=system)
    assert (len(encoded), tile_files()) == (TILES, [])


def test_deleting_a_chat_deletes_its_tiles_only(window, encoded):
    window.ask(asking(showing(FIRST), chat="a"))
    kept = tile_files()
    window.ask(asking(showing(SECOND), chat="b"))
    window.ask(DeleteCache("b"))
    assert (tile_files(), len(kept)) == (kept, TILES)
    window.ask(asking(showing(SECOND, FIRST), chat="c"))
    assert encoded[2 * TILES :] == encoded[TILES : 2 * TILES]


def test_a_client_cannot_tell_what_the_window_has_seen(window, encoded):
    request = asking(showing(FIRST))
    own = window.ask(asking(showing(FIRST), chat="a"))
    reply = window.ask_as_client(request)
    assert (reply.text, reply.reused_tokens, len(encoded)) == (own.text, 0, 2 * TILES)
    window.ask_as_client(asking(showing(FIRST), system="again"))
    assert len(encoded) == 2 * TILES


def test_a_picture_is_read_while_the_question_is_typed(any_seeing_babbler, cleanup, encoded):
    window = cleanup.enter_context(closing(Window(any_seeing_babbler)))
    model = window.worker._runner.model
    cost = window.worker.measure(lambda it: it.count(FIRST, Cancel()))
    for typed in ("", "wh", "which the user then deletes " * 5):
        window.worker.read_ahead(ReadAhead(asking(showing(FIRST, text=typed), chat="a"), False))
    until(lambda: any(len(each.tokens) > cost + 100 for each in model.slots.idle))
    tiles = len(encoded)
    assert window.ask(asking(showing(FIRST), chat="a")).reused_tokens > cost
    assert len(encoded) == len(set(encoded)) == tiles


def test_enter_carries_on_with_the_tile_that_is_being_read_ahead(window, stuck, monkeypatch):
    starts, encode = [], Projector.encode
    monkeypatch.setattr(Projector, "encode", lambda *it: starts.append(it[2]) or encode(*it))
    window.worker.read_ahead(ReadAhead(asking(showing(FIRST, text=""), chat="a"), False))
    assert stuck.is_reached.wait(60)
    ticket = window.worker.submit(asking(showing(FIRST), chat="a"))
    until(lambda: ticket in window.answers)
    stuck.set()
    assert (window.finish(ticket).generated_tokens, starts) == (12, list(range(TILES)))


@pytest.mark.parametrize("then", [FIRST, SECOND], ids=["the same", "another"])
def test_stop_does_not_wait_for_the_encoder(window, stuck, load_inner, seeing_babbler, then):
    ticket = window.worker.submit(asking(showing(FIRST), chat="a"))
    assert stuck.is_reached.wait(60)
    ticket.cancel.set()
    assert window.finish(ticket).finish == "cancelled"
    assert window.ask(asking(showing(), chat="b")).generated_tokens == 12
    ticket = window.worker.submit(asking(showing(then), chat="a"))
    until(lambda: ticket in window.answers)
    stuck.set()
    expected = answer(load_inner(seeing_babbler, cache=False), showing(then))
    assert window.finish(ticket).text == expected.text


def test_a_chat_that_is_deleted_while_it_is_encoded_leaves_no_tile(window, stuck):
    window.worker.read_ahead(ReadAhead(asking(showing(FIRST), chat="a"), False))
    assert stuck.is_reached.wait(60)
    ticket = window.worker.submit(DeleteCache("a"))
    until(lambda: window.worker.activity == "save" or ticket in window.answers)
    stuck.set()
    window.finish(ticket)
    window.ask(asking(showing(), chat="b"))
    assert tile_files() == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a signal for one thread")
def test_after_ctrl_c_the_projector_is_not_freed_under_the_encoder(
    load, seeing_babbler, stuck, monkeypatch, cleanup
):
    def interrupt():
        stuck.is_reached.wait(60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def recording(*arguments):
        try:
            return encode(*arguments)
        finally:
            order.append("ended")

    model, order, encode, free = load(seeing_babbler), [], Projector.encode, mtmd.mtmd_free
    monkeypatch.setattr(Projector, "encode", recording)
    monkeypatch.setattr(mtmd, "mtmd_free", lambda it: (order.append("freed"), free(it)))
    # A background job ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    cleanup.callback(signal.signal, signal.SIGINT, before)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        model.reply([showing(FIRST)])
    threading.Timer(0.2, stuck.set).start()
    model.close()
    assert order == ["ended", "freed"]


def test_stop_neither_waits_for_the_projector_nor_loads_it_again(window, monkeypatch):
    loads, release, load = [], threading.Event(), Projector._load
    monkeypatch.setattr(
        Projector, "_load", lambda *it: loads.append(it) or (release.wait(90) and load(*it))
    )
    ticket = window.worker.submit(asking(showing(FIRST), chat="a"))
    until(lambda: loads)
    ticket.cancel.set()
    try:
        assert window.finish(ticket).finish == "cancelled"
    finally:
        release.set()
    assert (window.ask(asking(showing(FIRST), chat="a")).generated_tokens, len(loads)) == (12, 1)


def test_a_projector_that_failed_to_load_is_tried_again(load_inner, tmp_path):
    path = tiny_vision.write_seeing(tmp_path)
    model, projector = load_inner(path), tiny_vision.projector_of(path)
    away = projector.rename(tmp_path / "away")
    with pytest.raises(FiresideError, match="Cannot read the projector"):
        answer(model, showing(FIRST))
    away.rename(projector)
    assert answer(model, showing(FIRST)).generated_tokens == 12


def test_a_picture_stays_encoded_when_another_chat_with_it_is_deleted(window, encoded):
    window.ask(asking(showing(FIRST), chat="a"))
    window.ask(asking(showing(FIRST), chat="b", system="another"))
    window.ask(DeleteCache("a"))
    window.ask(asking(showing(FIRST), chat="b", system="changed"))
    assert len(encoded) == len(tile_files()) == TILES
