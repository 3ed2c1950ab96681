import subprocess
import sys

import pytest

import fireside
from tests.helpers import greedy


def test_importing_the_library_starts_nothing_heavy():
    code = "import sys, fireside; print({'llama_cpp', 'PySide6', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_load_reports_progress(babbler):
    events = []
    with fireside.load(babbler, progress=events.append) as model:
        assert (model.name, model.context_size) == ("attention", 4096)
    assert (events[0].done, events[-1].done) == (0, babbler.stat().st_size)


def test_a_load_can_be_cancelled(babbler):
    cancel = fireside.Cancel()
    with pytest.raises(fireside.CancelledError):
        fireside.load(babbler, progress=lambda _progress: cancel.set(), cancel=cancel)


def test_a_newer_reply_ends_an_open_stream(load, babbler):
    model = load(babbler)
    expected = model.reply("b", sampling=greedy()).text
    stream = model.stream("a")
    next(stream)
    assert model.reply("b", sampling=greedy()).text == expected
    with pytest.raises(fireside.FiresideError, match="ended by a newer"):
        next(stream)


def test_a_closed_model_raises_instead_of_crashing(load, babbler):
    model = load(babbler)
    stream = model.stream("a")
    next(stream)
    model.close()
    with pytest.raises(fireside.FiresideError, match="closing the model"):
        next(stream)
    with pytest.raises(fireside.FiresideError, match="closed"):
        model.prompt("a")


def test_broken_unicode_in_a_message_does_no_harm(load, babbler):
    assert load(babbler).reply("a\ud800\0b", sampling=greedy(3)).finish == "length"


def test_nothing_to_reply_to_is_an_error(load, babbler):
    with pytest.raises(fireside.FiresideError, match="no message"):
        load(babbler).reply([], system="Be kind.")
