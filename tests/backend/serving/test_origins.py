import pytest

from fireside import FiresideError
from fireside.values.listening import Listening

PAGE, APP = "http://localhost:3000", "app://obsidian.md"
ALLOWED = "access-control-allow-origin"


def test_only_the_named_origins_are_admitted_and_they_still_need_the_key(serve):
    http = serve(key="secret", origins=[PAGE, APP]).http

    def ask(origin, key="secret", route="models", **more):
        answer = http.get(
            route, headers={"Origin": origin, "Authorization": f"Bearer {key}"} | more
        )
        return answer.status_code, answer.headers.get(ALLOWED)

    assert [ask(PAGE), ask(APP)] == [(200, PAGE), (200, APP)]
    assert [ask(APP, "wrong"), ask(APP, route="nowhere")] == [(401, APP), (404, APP)]
    for other in ("http://localhost:3001", "https://localhost:3000", f"{APP}.example", "null"):
        assert ask(other) == (403, None)
    assert ask(PAGE, Host="example.com") == (403, None)


def test_a_preflight_request_needs_no_key(serve):
    http = serve(key="secret", origins=[PAGE]).http
    asked = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, content-type, x-stainless-os",
        "Access-Control-Request-Private-Network": "true",
    }
    named, other = (http.options("responses", headers=asked | {"Origin": it}) for it in (PAGE, APP))
    assert (named.status_code, named.headers[ALLOWED]) == (200, PAGE)
    assert "x-stainless-os" in named.headers["access-control-allow-headers"]
    assert named.headers["access-control-allow-private-network"] == "true"
    assert (other.status_code, ALLOWED in other.headers) == (403, False)
    assert f"'{APP}' is not allowed" in other.json()["error"]["message"]


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        (" HTTP://LocalHost:3000/ ", PAGE),
        ("https://example.com:443", "https://example.com"),
        ("http://example.com:8080", "http://example.com:8080"),
        ("http://[::1]:80", "http://[::1]"),
        ("app://.", "app://."),
        ("file://", "file://"),
    ],
)
def test_an_origin_is_spelled_as_a_browser_sends_it(typed, sent):
    assert Listening(origins=[typed]).origins == (sent,)


@pytest.mark.parametrize(
    "typed",
    ["*", "null", "", "file", "localhost:3000", "https://*.a.b", "http://a/b", "http://", 1],
)
def test_what_is_not_one_origin_is_refused(typed):
    with pytest.raises(FiresideError, match="a scheme and a host"):
        Listening(origins=[typed])
