import socket
import threading
from urllib.parse import urlsplit

import numpy as np
import openai
import pytest

from fireside.embedding.choice import choose_model
from fireside.serving import served_embeddings
from tests import tiny_embedder as tiny
from tests.tiny_checkpoint import safetensors

THE, CAFE = tiny.tokens("the"), tiny.tokens("cafe", "!")


@pytest.fixture
def model(home):
    return tiny.write_embedder(home / "models" / "a" / "b" / "e5-tiny.gguf")


def vectors_of(response):
    assert [each.index for each in response.data] == list(range(len(response.data)))
    return np.array([each.embedding for each in response.data])


def test_every_form_of_input_and_output(serve, model):
    client = serve().client
    for fields, expected in [
        ({"input": "The"}, [THE]),
        ({"input": ["Café!", "the"]}, [CAFE, THE]),
        ({"input": ["Café!", "the"], "encoding_format": "float"}, [CAFE, THE]),
        ({"input": CAFE, "user": "me"}, [CAFE]),
        ({"input": [CAFE, THE[1:-1]]}, [CAFE, THE]),
        ({"input": "a", "extra_body": {"input_type": "query"}}, [tiny.tokens("query", ":", "a")]),
        ({"input": "a " * 99, "extra_body": {"truncate": True}}, [tiny.tokens(*"a" * 46)]),
    ]:
        response = client.embeddings.create(model="e5-tiny", **fields)
        assert np.allclose(vectors_of(response), list(map(tiny.vector, expected)), atol=0.02)
        assert response.usage.prompt_tokens == sum(map(len, expected))
        assert (response.model, response.object) == ("e5-tiny", "list")
    [short] = vectors_of(client.embeddings.create(model="", input="the", dimensions=16))
    start = tiny.vector(THE)[:16]
    assert np.allclose(short, start / np.linalg.norm(start), atol=0.03)


def test_a_bad_request_names_its_field(serve, model):
    http = serve().http
    for fields, status, param, code in [
        ({"input": None}, 400, "input", "missing_required_parameter"),
        *(
            ({"input": it}, 400, "input", "invalid_type")
            for it in (1, {}, ["a", 1], [True], [[1.5]])
        ),
        *(({"input": it}, 400, "input", "invalid_value") for it in ("", [], ["a", ""], [[]])),
        *(({"input": [it]}, 400, "input", "invalid_value") for it in (-1, 80, 10**30)),
        *(({"input": it}, 400, "input", "context_length_exceeded") for it in ("a " * 47, [5] * 47)),
        ({"input": ["a"] * 2049}, 400, "input", "array_above_max_length"),
        *(({"dimensions": it}, 400, "dimensions", "invalid_value") for it in (0, 65)),
        ({"input": THE, "input_type": "query"}, 400, "input_type", "invalid_value"),
        ({"encoding_format": "int8"}, 400, "encoding_format", "unsupported_parameter"),
        ({"model": "text-embedding-3-small"}, 404, "model", "model_not_found"),
        ({"model": str(model)}, 404, "model", "model_not_found"),
    ]:
        response = http.post("embeddings", json={"model": "e5-tiny", "input": "a"} | fields)
        error = response.json()["error"]
        assert (response.status_code, error["param"], error["code"]) == (status, param, code)


def test_the_chat_model_stays_loaded_and_neither_does_the_others_work(serve, model, babbler):
    served = serve(babbler)
    loaded, client = served.worker.info, served.client
    listed = [(each.id, each.use) for each in client.models.list()]
    assert listed == [("attention", "chat"), ("e5-tiny", "embedding")]
    assert client.models.retrieve("e5-tiny").use == "embedding"
    assert client.embeddings.create(model="e5-tiny", input="the").data
    with pytest.raises(openai.NotFoundError, match="Use one of these: e5-tiny"):
        client.embeddings.create(model="attention", input="the")
    with pytest.raises(openai.BadRequestError, match="is an embedding model"):
        served.chat(model="e5-tiny")
    assert served.worker.info is loaded


def test_a_model_answers_to_the_name_that_it_was_pulled_by(serve, model):
    served = serve()
    assert served.client.embeddings.create(model="a/b", input="the").model == "e5-tiny"
    assert served.client.models.retrieve("a/b").id == "e5-tiny"
    with pytest.raises(openai.BadRequestError, match="is an embedding model"):
        served.chat(model="a/b")
    with pytest.raises(openai.NotFoundError):
        served.client.embeddings.create(model="other/b", input="the")


def test_the_chosen_model_is_the_usual_one_though_it_is_not_listed(serve, model, tmp_path):
    other = {"model.safetensors": safetensors(tiny.weights(seed=1))}
    choose_model(tiny.write_embedder(tmp_path / "chosen.gguf", other))
    create = serve().client.embeddings.create
    answers = [create(model=name, input="the") for name in ("", "e5-tiny", "chosen")]
    assert [each.model for each in answers] == ["chosen", "e5-tiny", "chosen"]
    assert answers[0].data == answers[2].data != answers[1].data


def test_a_client_that_hangs_up_cancels_its_work(serve, model, monkeypatch):
    began, cancelled = threading.Event(), threading.Event()

    def work_until_cancelled(_request, _name, _embedder, cancel):
        began.set()
        while not cancel.is_set():
            cancelled.wait(0.01)
        cancelled.set()

    monkeypatch.setattr(served_embeddings, "answer", work_until_cancelled)
    monkeypatch.setattr(served_embeddings, "_MOST_WAITING", 1)
    served = serve()
    address = urlsplit(served.url)
    head = f"POST /v1/embeddings HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: 13\r\n\r\n"
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(head.encode() + b'{"input":"a"}')
        assert began.wait(30)
        assert served.http.post("embeddings", json={"input": "a"}).status_code == 429
    assert cancelled.wait(30)
