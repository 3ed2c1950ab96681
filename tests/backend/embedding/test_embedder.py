import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from fireside import Cancel, CancelledError, FiresideError, Sampling
from fireside.embedding import choice
from fireside.embedding.background import BackgroundEmbedder
from fireside.embedding.embedder import Embedder
from fireside.models.inspect import inspect_file
from fireside.process.priority import set_priority
from fireside.values.events import ignore_progress
from tests import tiny_embedder as tiny
from tests.helpers import rewrite_model
from tests.tiny_checkpoint import safetensors

TEXTS = [" ".join(["the", "cafe", "a"][: n % 4] * (n // 5)) for n in range(70)]
OTHER_WEIGHTS = {"model.safetensors": safetensors(tiny.weights(seed=1))}


@pytest.fixture
def path(tmp_path):
    return tiny.write_embedder(tmp_path / "e5-tiny.gguf")


@pytest.fixture
def embedder(path):
    with closing(Embedder(path, threads=1)) as loaded:
        yield loaded


def test_each_text_of_a_batch_gets_its_own_vector(embedder):
    vectors = embedder.embed(TEXTS, "query", Cancel())
    expected = [tiny.vector(tiny.tokens("query", ":", *text.split())) for text in TEXTS]
    assert (vectors.dtype, vectors.shape) == (np.float32, (len(TEXTS), embedder.dimensions))
    assert np.linalg.norm(vectors - expected, axis=1).max() < 0.05
    assert embedder.embed([], None, Cancel()).shape == (0, tiny.WIDTH)


def test_the_suggested_model_gives_the_cosines_of_sentence_transformers(real_embedding_model):
    reference = {
        "The Moon's gravity causes the tides.": 0.8174,
        "Crème brûlée is a custard, 甜点 🍮.": 0.7825,
        "def rise(day): return 2 * day": 0.8634,
    }
    with closing(Embedder(real_embedding_model, threads=1)) as embedder:
        [query] = embedder.embed(["Why does the sea rise twice a day?"], "query", Cancel())
        cosines = embedder.embed(list(reference), "passage", Cancel()) @ query
    assert cosines == pytest.approx(list(reference.values()), abs=0.003)


def test_a_decoder_that_pools_its_last_token_keeps_nothing_between_texts(any_babbler, tmp_path):
    pooling = {f"{inspect_file(any_babbler).outline.architecture}.pooling_type": 3}
    rewrite_model(any_babbler, tmp_path / "decoder.gguf", pooling)
    texts = ["the cafe", "the cafes", "a" * 700, "z"]
    with closing(Embedder(tmp_path / "decoder.gguf", threads=1)) as embedder:
        together = embedder.embed(texts, None, Cancel())
        apart = np.concatenate([embedder.embed([each], None, Cancel()) for each in texts])
        assert embedder.embed([""], None, Cancel()).shape == (1, embedder.dimensions)
    assert np.allclose(together, apart, atol=0.01)
    assert not np.allclose(together[0], together[1], atol=0.01)


def test_a_long_text_is_cut_at_the_models_limit(embedder):
    fitting = ["the"] * (tiny.LIMIT - 2)
    texts = [" ".join(fitting), " ".join([*fitting, "a"]), "the " * 5_000_000]
    tokenized = embedder.tokenize(texts, None, Cancel())
    assert tokenized == [(tiny.tokens(*fitting), is_cut) for is_cut in (False, True, True)]


def test_threads_share_it_beside_a_reply(embedder, load, babbler):
    expected = embedder.embed(TEXTS, None, Cancel())
    with ThreadPoolExecutor(4) as threads:
        results = [threads.submit(embedder.embed, TEXTS, None, Cancel()) for _ in range(8)]
        assert load(babbler).reply("hi", sampling=Sampling(max_tokens=30)).finish == "length"
    assert all(np.array_equal(each.result(), expected) for each in results)


def test_a_cancel_stops_a_batch_and_leaves_the_model_usable(embedder):
    cancel, expected = Cancel(), embedder.embed(TEXTS, None, Cancel())
    cancel.set()
    with pytest.raises(CancelledError):
        embedder.embed(TEXTS, None, cancel)
    with pytest.raises(CancelledError):
        embedder._pooler.embed([tiny.tokens("the")], cancel)
    assert np.array_equal(embedder.embed(TEXTS, None, Cancel()), expected)


def test_it_may_be_closed_while_in_use(embedder):
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(embedder.embed, TEXTS * 1000, None, Cancel())
        embedder.close()
    with pytest.raises(FiresideError, match="unloaded"):
        result.result()


def test_the_identity_follows_the_vectors_and_not_the_path(embedder, path, tmp_path):
    moved = path.rename(tmp_path / "moved.gguf") if sys.platform != "win32" else path
    other = tiny.write_embedder(tmp_path / "other" / "e5-tiny.gguf", OTHER_WEIGHTS)
    assert BackgroundEmbedder(moved).identity == embedder.identity
    assert BackgroundEmbedder(other).identity != embedder.identity


def test_a_file_that_cannot_embed_is_named(path, babbler, tmp_path):
    (cut := tmp_path / "cut.gguf").write_bytes(path.read_bytes()[:-99])
    for file, cause in {babbler: "a chat model, not an embedding model", cut: "cut off"}.items():
        with pytest.raises(FiresideError, match=cause):
            Embedder(file)
    weights = tiny.weights() | {"embeddings.LayerNorm.bias": np.full(tiny.WIDTH, np.nan)}
    tiny.write_embedder(path, {"model.safetensors": safetensors(weights, "F32")})
    with closing(Embedder(path)) as damaged, pytest.raises(FiresideError, match="damaged weights"):
        damaged.embed(["the"], None, Cancel())


def test_the_background_process_gives_the_same_vectors_from_the_same_file(path):
    with closing(Embedder(path)) as embedder:
        expected = embedder.embed(TEXTS, "passage", Cancel())
    with closing(BackgroundEmbedder(path)) as child:
        assert np.allclose(child.embed(TEXTS, "passage", Cancel()), expected, atol=1e-4)
        child.close()
        tiny.write_embedder(path, OTHER_WEIGHTS)
        with pytest.raises(FiresideError, match=r"^e5-tiny\.gguf was changed on the disk"):
            child.embed(TEXTS, "passage", Cancel())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's scheduler")
def test_the_lowest_priority_holds_among_sessions_too(cleanup):
    child = cleanup.enter_context(psutil.Popen(["sleep", "60"], start_new_session=True))
    cleanup.callback(child.kill)
    set_priority(child.pid, "lowest")
    assert (child.nice(), os.sched_getscheduler(child.pid)) == (19, os.SCHED_IDLE)
    if (autogroup := Path(f"/proc/{child.pid}/autogroup")).exists():
        assert autogroup.read_text().endswith("nice 19\n")


def test_the_suggested_model_is_installed_and_chosen(hub, babbler):
    hub.repositories[choice.SUGGESTED.repository] = tiny.repository()
    assert choice.chosen_model() is None
    path = choice.install_suggested(Cancel(), ignore_progress)
    with pytest.raises(FiresideError, match="not an embedding model"):
        choice.choose_model(babbler)
    assert choice.chosen_model() == path
    choice.choose_model(None)
    assert choice.chosen_model() is None
    choice.choose_model(path)
    path.unlink()
    assert choice.chosen_model() is None
