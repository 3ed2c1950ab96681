"""One Fireside as the remote server of another."""

import pytest

from fireside import Format, Message, Sampling
from fireside.values.tools import ToolChoice
from tests.backend.test_remote_turns import BOTH, QUESTION, TOOLS, events_of, model_at
from tests.calling_models import write_calling


def model_of(served):
    return model_at(served.url.removeprefix("http://").removesuffix("/v1"))


@pytest.mark.parametrize(
    "of",
    [
        Format.regex("ab{2}c"),
        Format.choice(["abbc"]),
        Format.gbnf('root ::= "b"\nall ::= "a" root root "c"', "all"),
        Format.lark('start: "b"\nall: "a" start start "c"', "all"),
    ],
    ids=lambda it: it.kind,
)
def test_a_format_is_followed_and_continued(serve, babbler, of):
    model, options = model_of(serve(babbler)), {"constraint": of, "sampling": Sampling(seed=1)}
    whole = events_of(model, **options)[-1]
    rest = events_of(model, QUESTION, Message("assistant", "ab"), **options)[-1]
    assert (whole.text, whole.valid, rest.text, rest.valid) == ("abbc", True, "bc", True)


def test_a_call_and_its_result(serve, tmp_path):
    write_calling(path := tmp_path / "calling.gguf", then="Done.")
    model = model_of(serve(path))
    reply = events_of(model, tools=TOOLS, tool_choice=ToolChoice.of("weather"))[-1]
    [call] = reply.tool_calls
    assert ([(call.name, call.text)], reply.finish) == (BOTH[:1], "tool_calls")
    history = (QUESTION, Message("assistant", "", parts=(call,)), Message.result_of(call, "Rain"))
    assert events_of(model, *history, tools=TOOLS)[-1].text == "Done."


def test_the_context_is_known_so_that_results_can_be_cut_to_fit(serve, babbler):
    assert model_of(serve(babbler, context=512)).context == 512
