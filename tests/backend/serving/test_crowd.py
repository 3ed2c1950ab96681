"""Many clients, and the person at the window among them."""

import gc
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import openai
import psutil
import pytest

from fireside import Format, Message, Sampling
from fireside.engine import client_queue
from fireside.models import listing
from fireside.native.context import LlamaContext
from fireside.serving.body import MAX_BODY_BYTES
from fireside.values.request import TurnRequest
from fireside.values.work import Unload
from tests.helpers import greedy, until

FOR_EVER = 10**9


def body(text, **fields):
    return {"messages": [{"role": "user", "content": text}], "temperature": 0} | fields


def call(served, fields):
    """Send a request, and return the open connection."""
    content, address = json.dumps(fields).encode(), urlsplit(served.url)
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}"
    )
    connection = socket.create_connection((address.hostname, address.port))
    connection.sendall(f"{head}\r\n\r\n".encode() + content)
    return connection


def test_sixteen_clients_each_get_their_own_answer_or_a_clear_error(serve, load, babbler):
    served, model = serve(babbler), load(babbler)

    def client(number):
        text, address = f"client {number}", f"{served.url}/chat/completions"
        match number % 4, number % 8 > 3:
            case 0, streams:
                with call(served, body(text, max_tokens=FOR_EVER, stream=streams)):
                    time.sleep(0.1)
                return "left"
            case 1, is_large:
                content = bytes(MAX_BODY_BYTES + 1) if is_large else b'{"messages": ['
                return httpx2.post(address, content=content, trust_env=False).json()["error"][
                    "code"
                ]
            case 2, _:
                return served.chat(text, temperature=0, max_tokens=24).choices[0].message.content
        chunks = served.chat(text, temperature=0, max_tokens=24, stream=True)
        return "".join(each.choices[0].delta.content or "" for each in chunks)

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(client, range(16)))
    for number, result in enumerate(results):
        other = {0: "left", 4: "left", 1: "invalid_json", 5: "too_large"}.get(number % 8)
        assert result == (other or model.reply(f"client {number}", sampling=greedy(24)).text)
    assert served.chat(max_tokens=1).choices  # No endless reply is still running.


def test_the_queue_is_bounded_and_those_who_leave_make_room(serve, babbler, monkeypatch, cleanup):
    monkeypatch.setattr(client_queue, "MOST_WAITING", 2)
    served, endless = serve(babbler, parallel=1), body("hi", max_tokens=FOR_EVER, stream=True)
    running = cleanup.enter_context(call(served, endless))
    running.recv(1)
    waiting = [cleanup.enter_context(call(served, endless)) for _ in range(2)]
    until(lambda: len(served.worker._clients) == 2)
    with pytest.raises(openai.RateLimitError, match="Too many"):
        served.chat()
    for each in waiting:
        each.close()
    until(lambda: not served.worker._clients)
    running.close()
    assert served.chat(max_tokens=1).choices


@pytest.mark.parametrize("pattern", [None, "(ab|cd|e f){40}"])
def test_the_window_goes_first_and_the_client_loses_nothing(
    serve, load, any_babbler, monkeypatch, pattern
):
    """The window's turn comes in while the prompt is read, and twice in mid-reply."""

    def counting(context, *arguments):
        batches.append(None)
        if len(batches) in (2, 12, 24):
            served.worker.submit(own)
        return decode(context, *arguments)

    schema = {"type": "string", "pattern": f"^{pattern}$"}
    constraint, text = pattern and Format.json_schema(schema), "a long question " * 12
    own = TurnRequest(
        messages=(Message("user", "mine"),), sampling=greedy(5), constraint=constraint
    )
    expected = load(any_babbler).reply(
        text, sampling=Sampling(seed=1, max_tokens=70), constraint=constraint
    )
    served, batches, decode = serve(any_babbler), [], LlamaContext.decode
    monkeypatch.setattr(LlamaContext, "decode", counting)
    shape = {"type": "json_schema", "json_schema": {"schema": schema}} if pattern else None
    answer = served.chat(text, seed=1, max_tokens=70, response_format=shape)
    assert answer.choices[0].message.content == expected.text
    assert len(served.replies_to_window()) >= 2


@pytest.mark.parametrize("repeats", [1, 30])
def test_a_client_cannot_confirm_a_guess_at_the_windows_chat(serve, babbler, repeats):
    def reused_by_client():
        return served.chat(secret, max_tokens=1).usage.prompt_tokens_details.cached_tokens

    served, secret = serve(babbler), "my code is 4821 " * repeats
    own = TurnRequest(messages=(Message("user", secret),), sampling=greedy(1), chat="mine")
    served.ask_as_window(own)
    assert reused_by_client() == 0
    assert served.ask_as_window(own)[-1].reused_tokens > 0
    assert reused_by_client() > 0  # Its own tokens, by now.


def test_unloading_ends_a_clients_reply_with_an_error(serve, babbler):
    served = serve(babbler)
    stream = served.chat(max_tokens=FOR_EVER, stream=True)
    next(stream)
    served.ask_as_window(Unload())
    with pytest.raises(openai.APIError, match="unloaded"):
        list(stream)


def test_memory_stays_flat_over_a_thousand_requests(serve, babbler):
    def held_after(count):
        for number in range(count):
            if number % 10 == 0:
                call(served, body("bye", max_tokens=FOR_EVER)).close()
            fields = body(f"n{number}", max_tokens=(number + 1) % 5, stream=number % 2 == 0)
            assert served.http.post("chat/completions", json=fields).status_code in (200, 400)
        gc.collect()
        return len(gc.get_objects()), psutil.Process().memory_info().rss, threading.active_count()

    served = serve(babbler)
    before, after = held_after(200), held_after(1000)
    objects, resident, threads = (late - early for early, late in zip(before, after, strict=True))
    assert objects < 500
    assert resident < 4_000_000
    assert threads <= 1


@pytest.mark.parametrize(("choice", "is_off"), [("auto", False), ("off", True)])
def test_a_model_loaded_for_clients_has_flash_attention(serve, load_inner, babbler, choice, is_off):
    served = serve(flash_attn=choice)
    listing.add_folder(babbler.parent)
    assert served.chat(model=babbler.stem, max_tokens=1).choices
    without = load_inner(babbler).context.settings
    assert (served.worker._runner.model.context.settings == without) == is_off
