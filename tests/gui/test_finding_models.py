import re

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from fireside.native import cpu
from fireside.sizing.free_memory import Gpu


@pytest.fixture
def found(hub, start):
    """A window that has found four repositories."""
    hub.facts = {
        "a/tiny-used": {"downloads": 900},
        "a/tiny-liked": {"likes": 50},
        "a/tiny-hot": {"trendingScore": 9},
        "a/tiny-new": {"createdAt": "2026-12-01T08:00:00.000Z"},
    }
    hub.repositories = {name: {"m.gguf": b"x"} for name in hub.facts}
    user = start()
    user.find_model("tiny")
    user.wait(lambda: user.has_button("Show a/tiny-new"))
    return user


def test_the_first_start_suggests_for_the_gpu_without_the_network(start, hub, monkeypatch):
    monkeypatch.setattr(cpu, "available_memory", lambda: 27_000_000_000)
    gpu = Gpu("Vulkan0", "Acme 8", 7_500_000_000)
    monkeypatch.setattr("fireside.sizing.free_memory._gpus", lambda: (gpu,))
    user = start()
    user.wait(lambda: user.has_button("Download Qwen3.6 35B-A3B"))
    assert user.window.focusWidget() is user.button("Download Qwen3.6 35B-A3B")
    for words in ("21.0 GB · Apache 2.0 · reasoning, tools, pictures", "7.5 GB on Acme 8"):
        assert words in user.labels()
    assert not user.has_button("Download Gemma 4 31B")
    user.click("Show all")
    user.wait(lambda: user.has_button("Download Gemma 4 31B"))
    assert ("Slow here" in user.labels(), hub.requests) == (True, [])


def test_the_hub_sorts_the_results(found):
    def first():
        return next(iter(re.findall(r"^tiny-(\w+)", found.labels(), re.MULTILINE)), None)

    assert "900 downloads · 1 like · 2026-03-02 · mit" in found.labels()
    orders = {"Likes": "liked", "Trending": "hot", "Newest": "new", "Downloads": "used"}
    for order, name in orders.items():
        found.click(f"Sort by {order}")
        found.wait(lambda name=name: first() == name)
        assert [it for it in orders if found.button(f"Sort by {it}").isChecked()] == [order]


def test_a_card_is_fetched_when_asked_for_and_loads_nothing(found, hub, monkeypatch):
    opened, dialog = [], found.window.browser.card_dialog
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    card = f"# Tiny\n![a]({hub.url}/a/b.png) <img src='{__file__}'> It *talks*."
    hub.repositories["a/tiny-new"]["README.md"] = card.encode()
    assert [path for path, _ in hub.requests] == ["/api/models"]
    found.click("Model card of a/tiny-new")
    found.wait(lambda: dialog.text.toPlainText().split() == ["Tiny", "It", "talks."])
    for address in ("file:///a", "https://a.example"):
        dialog.text.anchorClicked.emit(QUrl(address))
    assert opened == [QUrl("https://a.example")]
    found.click("Close", dialog)
    found.click("Show a/tiny-hot")
    found.click_soon("Model card")
    found.wait(lambda: "has no card" in found.labels())
    assert dialog.text.toPlainText() == ""
