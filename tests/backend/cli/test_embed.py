import json

import numpy as np

from tests import tiny_embedder as tiny


def assert_vectors(printed, *texts):
    expected = [tiny.vector(tiny.tokens(*text.split())) for text in texts]
    assert np.allclose(json.loads(printed), expected, atol=0.02)


def test_it_pulls_the_model_and_prints_a_vector_for_each_text(cli, hub):
    hub.repositories["a/e5-tiny"] = tiny.repository()
    assert_vectors(cli("embed", "a/e5-tiny", "the", "-", stdin=b"Cafe\n").out, "the", "cafe")
    assert_vectors(cli("embed", "e5-tiny", "the", "--kind", "passage").out, "passage : the")


def test_a_long_text_is_cut_with_a_warning(cli, tmp_path):
    result = cli("embed", tiny.write_embedder(tmp_path / "a.gguf"), "a", "the " * 99)
    assert_vectors(result.out, "a", "the " * (tiny.LIMIT - 2))
    assert (result.status, "Text 2 is too long" in result.err) == (0, True)


def test_an_embedding_model_is_listed_as_such_and_does_not_chat(cli, hub, babbler):
    hub.repositories["a/tiny"] = tiny.repository()
    cli("pull", "a/tiny")
    assert [each["use"] for each in json.loads(cli("models", "--json").out)] == ["embedding"]
    assert "for embeddings" in cli("models").out
    assert "is an embedding model, not a chat model" in cli("run", "tiny", "hi").err
    assert "is a chat model, not an embedding model" in cli("embed", babbler, "hi").err
    assert cli("rm", "tiny", "--yes").status == 0
    assert cli("models", "--json").out == "[]\n"


def test_one_that_an_earlier_version_left_out_of_the_list_is_found(cli, home):
    tiny.write_embedder(home / "models" / "a" / "b" / "tiny.gguf")
    cli("models")
    listed = json.loads((home / "models.json").read_text())
    del listed["files"][0]["is_for_embedding"]
    (home / "models.json").write_text(json.dumps(listed))
    assert [each["name"] for each in json.loads(cli("models", "--json").out)] == ["tiny"]
