import json
from unittest import mock

import pytest

from fireside import Cancel, CancelledError, Engine
from fireside.engine import tuning
from fireside.engine.loaded_model import LoadedModel
from fireside.models.inspect import inspect_model
from fireside.values.errors import ModelError
from tests import tiny_models
from tests.helpers import greedy


@pytest.fixture
def large_batches_win(monkeypatch):
    """The engine runs, but the clock is ours."""
    decode = tuning._Trials._decode

    def timed(trials, context, sequence, count):
        decode(trials, context, sequence, count)
        return count / (2000 if context.batch_size == 256 else 1000)

    monkeypatch.setattr(tuning._Trials, "_decode", timed)
    monkeypatch.setattr(tuning, "_DEEPEST", 64)


def tune(path, cancel=None, progress=lambda _: None):
    LoadedModel(inspect_model(path), Engine(), cancel or Cancel(), progress, tunes=True).close()


@pytest.mark.usefixtures("large_batches_win")
def test_the_result_becomes_that_models_default(load_inner, load, any_babbler, tmp_path):
    before = load(any_babbler).reply("Hi", sampling=greedy()).text
    tune(any_babbler)
    other = tiny_models.write_random(tmp_path / "other.gguf", "attention", 5)
    models = [load_inner(any_babbler), load_inner(any_babbler, batch_size=32), load_inner(other)]
    assert [each.context.batch_size for each in models] == [256, 32, 64]
    assert load(any_babbler).reply("Hi", sampling=greedy()).text == before


def test_nothing_measured_is_no_result(babbler, monkeypatch):
    monkeypatch.setattr(
        tuning,
        "LlamaContext",
        mock.Mock(side_effect=ModelError("No room."), usual_batch_size=lambda _: 64),
    )
    with pytest.raises(ModelError, match=r"Nothing could be measured\. No room"):
        tune(babbler)


def test_stopping_remembers_nothing(babbler, home):
    cancel = Cancel()
    with pytest.raises(CancelledError):
        tune(babbler, cancel, lambda it: it.stage == "tune" and it.done == 1 and cancel.set())
    assert "models" not in json.loads((home / "tuning.json").read_text())


@pytest.mark.usefixtures("large_batches_win")
@pytest.mark.parametrize("damage", [lambda key: {key: {"batch_size": "x"}}, lambda key: [key]])
def test_a_damaged_result_reads_as_none(load_inner, babbler, home, damage):
    tune(babbler)
    [key] = json.loads((home / "tuning.json").read_text())["models"]
    (home / "tuning.json").write_text(json.dumps({"version": 1, "models": damage(key)}))
    assert load_inner(babbler).context.batch_size == 64
