import os

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows locks a model that is in use")


def test_after_the_message_the_next_send_loads_the_model_again(start, scripted):
    user = start(path := scripted("Hello"))
    user.ask("hi")
    os.truncate(path, 1000)
    user.ask("more")
    assert "scripted.gguf was changed" in user.alerts
    assert (user.texts, user.draft) == (["hi", "Hello"], "more")
    user.ask("")
    assert ("is cut off" in user.alerts, user.draft) == (True, "more")
    scripted("Goodbye")
    user.ask("")
    assert (user.texts, user.alerts) == (["hi", "Hello", "more", "Goodbye"], "")
