"""`fireside run --logprobs`."""

import json

import pytest

from fireside import FiresideError, Logprob
from tests.backend.cli.test_terminal_chat import chat as chat
from tests.calling_models import write_calling
from tests.helpers import greedy


def test_the_object_has_the_figures_of_the_library(cli, load, babbler):
    flags = ("run", babbler, "Hi", "--json", "--temperature", "0", "--max-tokens", "5")
    events = load(babbler).stream("Hi", sampling=greedy(5), logprobs=2)
    own = [each for each in events if isinstance(each, Logprob)]

    def fields(token):
        return {"token": token.token, "logprob": pytest.approx(token.logprob, abs=0.02)}

    expected = [fields(it) | {"top_logprobs": list(map(fields, it.top_logprobs))} for it in own]
    assert (json.loads(cli(*flags, "--logprobs", "2").out)["logprobs"], len(own)) == (expected, 5)
    assert "logprobs" not in json.loads(cli(*flags).out)


def test_every_token_is_listed_with_bytes_and_a_section_where_they_matter(cli, scripted):
    model = scripted("<think>", "Hmm", "</think>", "So", b"\xc3", b"\xb6")
    reply = json.loads(cli("run", model, "Hi", "--json", "--logprobs", "0").out)
    assert [(it["token"], it.get("section"), it.get("bytes")) for it in reply["logprobs"]] == [
        ("<think>", "markup", None),
        ("Hmm", "reasoning", None),
        ("</think>", "markup", None),
        ("So", None, None),
        ("\ufffd", None, [0xC3]),
        ("\ufffd", None, [0xB6]),
    ]


def test_without_json_a_table_follows_on_standard_error(cli, scripted):
    result = cli("run", scripted("So\x1b\n", b"\xc3", b"\xb6"), "Hi", "--logprobs", "1")
    assert result.out == "So\x1b\nö\n"
    assert result.err.splitlines() == [
        r'"So\u001b\n" 100.0%   "So\u001b\n" 100.0%',
        "<c3>         100.0%   <c3> 100.0%",
        "<b6>         100.0%   <b6> 100.0%",
    ]


def test_a_terminal_chat_has_a_table_for_each_reply(chat):
    assert chat("One", "Two", flags=("--logprobs", "0")).err.count('"Hello" 100.0%\n') == 2


def test_after_tools_they_are_those_of_the_last_reply(cli, tmp_path):
    model = write_calling(tmp_path / "calling.gguf")
    flags = ("--builtin-tool", "current_time", "--json", "--logprobs", "0")
    reply = json.loads(cli("run", model, "Hi", *flags).out)
    assert len(reply["steps"]) == 1
    assert "".join(each["token"] for each in reply["logprobs"]) == reply["text"] == "Done."


@pytest.mark.parametrize("count", [-1, 21, 1.5, True])
def test_a_bad_count_is_refused_with_the_range(cli, load, babbler, count):
    result = cli("run", babbler, "Hi", "--logprobs", count)
    assert (result.status, "0 to 20" in result.err) == (2, True)
    with pytest.raises(FiresideError, match="0 to 20"):
        next(load(babbler).stream("Hi", logprobs=count))
