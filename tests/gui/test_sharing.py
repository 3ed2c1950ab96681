from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from PySide6.QtCore import Qt

from fireside.files import keys
from tests import foreign_stores as stores
from tests import tiny_embedder

HI = {"model": "", "messages": [{"role": "user", "content": "hi"}]}


def share(user):
    user.state.sharing.set_option("port", 0)
    user.click("Preferences")
    user.window.preferences.sharing.switch.click()
    return user.state.sharing.url


def test_the_switch_shares_only_the_loaded_model(start, scripted, babbler):
    stores.gpt4all(babbler)
    user = start(scripted("Hello"))
    assert user.state.sharing.url == ""
    url = share(user)
    assert f"Serving at {url}" in user.labels()
    with openai.OpenAI(base_url=url, api_key="-", max_retries=0) as client:
        assert [each.id for each in client.models.list()] == ["scripted"]
        assert client.chat.completions.create(**HI).choices[0].message.content == "Hello"
        with pytest.raises(openai.NotFoundError):
            client.chat.completions.create(**HI | {"model": "tiny-Q8_0"})
        user.state.unload()
        user.wait(lambda: user.state.backend.worker.info is None)
        with pytest.raises(openai.InternalServerError, match="No model is loaded"):
            client.chat.completions.create(**HI)
    user.window.preferences.sharing.switch.click()
    with pytest.raises(httpx2.ConnectError):
        httpx2.get(f"{url}/models", trust_env=False)


def test_an_origin_is_admitted_once_it_is_named_and_until_it_is_removed(start, babbler, qtbot):
    def status():
        url = f"{user.state.sharing.url}/models"
        return httpx2.get(url, headers={"Origin": "app://notes"}, trust_env=False).status_code

    user = start(babbler)
    share(user)
    control = user.window.preferences.sharing.options.controls["origins"]
    assert status() == 403
    for typed, is_refused in (("*", True), ("app://Notes/", False)):
        control.chips.entry.clear()
        qtbot.keyClicks(control.chips.entry, typed)
        qtbot.keyClick(control.chips.entry, Qt.Key.Key_Return)
        assert ("a scheme and a host" in control.problem.text()) == is_refused
    assert (control.chips.texts, status()) == (["app://notes"], 200)
    user.window.close()
    user = start(babbler)
    assert status() == 200
    user.state.sharing.set_option("origins", ())
    assert status() == 403


def test_it_embeds_too_and_keeps_the_chat_model(start, scripted, home):
    tiny_embedder.write_embedder(home / "models" / "a" / "b" / "embedder.gguf")
    user = start(scripted("Hello"))
    with openai.OpenAI(base_url=share(user), api_key="-", max_retries=0) as client:
        [answer] = client.embeddings.create(model="embedder", input="the").data
        assert tiny_embedder.vector(tiny_embedder.tokens("the")) @ answer.embedding > 0.99
        assert client.chat.completions.create(**HI).choices[0].message.content == "Hello"


def test_the_person_at_the_window_does_not_wait_for_a_client(start, endless):
    user = start(endless)
    user.state.options.set_sampling("max_tokens", 4)
    with openai.OpenAI(base_url=share(user), api_key="-", max_retries=0) as client:
        user.window.preferences.close()
        stream = client.chat.completions.create(**HI, max_tokens=10**9, stream=True)
        next(stream)
        user.ask("hi")
        assert user.texts == ["hi", "tick\ntock\n" * 2]
        with ThreadPoolExecutor(1) as pool:
            rest = pool.submit(list, stream)
            user.window.close()
            assert isinstance(rest.exception(60), openai.APIError | httpx2.HTTPError)


def test_a_key_that_was_not_kept_leaves_the_server_off(start, babbler, monkeypatch, qtbot):
    user = start(babbler)
    share(user)
    qtbot.keyClicks(field := user.window.preferences.sharing.key, "secret")
    qtbot.keyClick(field, Qt.Key.Key_Return)
    assert httpx2.get(f"{user.state.sharing.url}/models", trust_env=False).status_code == 401
    assert "no keyring" in user.alerts
    user.window.close()
    monkeypatch.setattr(keys, "_known", {})
    user = start()
    assert (user.state.sharing.url, "not being shared" in user.alerts) == ("", True)
