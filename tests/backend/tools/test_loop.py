import json

import pytest

from fireside.tools.grants import ALWAYS, Grants
from fireside.tools.loop import (
    Answer,
    Ask,
    AskModel,
    AtLimit,
    Finished,
    Run,
    choice_for,
    next_step,
)
from fireside.tools.outcome import Outcome
from fireside.tools.toolbox import OfferedTool, Toolbox, declined, unfinished
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, StorageError
from fireside.values.messages import Message
from fireside.values.tools import CutCall, ToolCall, ToolChoice
from tests.pictures import drawn

SCHEMA = {"properties": {"n": {"type": "integer"}}}
USER, CALL = Message("user", "Go"), ToolCall("a", "send", {"n": 1})


def tool(server="mail", name="send", run=lambda *_: Outcome("sent"), schema=SCHEMA, origin=""):
    return OfferedTool.of(server, name, "", schema, run, origin=origin)


def calling(*calls):
    return Message("assistant", "", parts=calls)


def step(*messages, allowed=True, is_live=True, **options):
    return next_step(messages, Toolbox([tool()]), lambda _: allowed, is_live=is_live, **options)


def result(run, call=CALL, cancel=None, room=4096, **options):
    message = Toolbox([tool(run=run, **options)]).run(call, cancel or Cancel(), room)
    return message.content, message.result.status


def test_a_call_runs_unasked_only_if_it_is_allowed_and_has_just_been_made():
    assert step(USER, calling(CALL)) == Run(CALL, tool())
    assert step(USER, calling(CALL), allowed=False) == Ask(CALL, tool())
    assert step(USER, calling(CALL), is_live=False) == Ask(CALL, tool())


def test_a_call_that_was_started_or_cut_is_not_run():
    second = ToolCall("b", "send", {})
    assert step(USER, calling(CALL, second), unfinished(CALL)) == Run(second, tool())
    assert step(USER, calling(CALL), unfinished(CALL)) == AskModel()
    assert step(USER, calling(CutCall("send", "{"))) == Finished()


def test_a_grant_does_not_cover_a_repeat_of_a_call_that_may_have_run():
    again = ToolCall("b", "send", {"n": 1})
    lost = (USER, calling(CALL), unfinished(CALL), USER, calling(again))
    assert step(*lost) == Ask(again, tool())
    assert step(*lost, declined(again), calling(again)) == Ask(again, tool())
    assert step(*lost, Message.result_of(again, "sent"), calling(again)) == Run(again, tool())


@pytest.mark.parametrize("call", [ToolCall("a", "sned", {}), ToolCall("a", "send", {}, server="x")])
def test_a_call_of_an_unknown_tool_or_of_another_servers_is_answered(call):
    answer = step(USER, calling(call))
    assert isinstance(answer, Answer)
    assert answer.result.result.status == "error"


def test_the_limit_counts_from_the_users_message_or_from_continue():
    one = (calling(CALL), Message.result_of(CALL, "sent"))
    assert step(USER, *one * 3, limit=3) == AtLimit(3)
    assert step(USER, *one * 3, USER, *one * 2, limit=3) == AskModel()
    assert step(USER, *one * 5, limit=3, continued_at=7) == AskModel()
    assert step(USER, *one * 6, limit=3, continued_at=7) == AtLimit(3)


def test_a_call_is_required_of_the_first_reply_only():
    named = ToolChoice.of("send")
    assert choice_for([USER], named) == named
    assert choice_for([USER, calling(CALL), unfinished(CALL)], named) == ToolChoice()


def test_names_are_valid_and_apart_in_whatever_order_they_are_given():
    tools = [tool("a b"), tool("a_b"), tool("c", "a_b_send"), tool("d", "größe." + "x" * 99)]
    names = [it.name for it in Toolbox(tools).definitions]
    assert names == ["a_b_send_2", "a_b_send_3", "a_b_send", "gr__e_" + "x" * 58]
    assert Toolbox(reversed(tools)).definitions == Toolbox(tools).definitions
    assert Toolbox(tools).labelled([ToolCall("1", "a_b_send_3", {})])[0].server == "a_b"


def test_arguments_that_break_the_schema_never_reach_the_tool():
    text, status = result(pytest.fail, ToolCall("a", "send", {"n": "one"}))
    assert (status, "At n: 'one' is not of type 'integer'" in text) == ("error", True)


def test_a_schema_that_cannot_be_checked_is_left_to_its_server():
    schema = {"properties": {"n": {"$ref": "#/$defs/missing"}}}
    assert result(lambda *_: Outcome("sent"), schema=schema) == ("sent", "ok")


def test_a_tool_that_raises_gives_an_error():
    assert result(lambda *_: 1 / 0) == ("Unexpected ZeroDivisionError: division by zero", "error")


def test_stop_tells_a_tool_that_was_started_from_one_that_was_not():
    def stopped(_arguments, cancel):
        cancel.set()
        raise CancelledError

    assert result(stopped, cancel=(cancel := Cancel()))[1] == "unfinished"
    assert result(pytest.fail, cancel=cancel)[1] == "declined"


@pytest.mark.parametrize(("piece", "kept"), [("word ", 2499), ("7", 500), ("語", 250)])
def test_a_long_result_takes_half_of_the_room_and_says_so(piece, kept):
    whole = piece * 1_000_000
    text, _ = result(lambda *_: Outcome(whole), room=1000)
    start, notice = text.split("\n\n")
    assert start == whole[:kept]
    assert f"first {kept:,} of {len(whole):,} characters" in notice


@pytest.mark.parametrize(("room", "kept"), [(100, 1), (4500, 2), (100_000, 3)])
def test_a_result_keeps_the_pictures_that_fit_and_says_so(room, kept):
    images = tuple(drawn(seed=seed) for seed in range(3))
    toolbox = Toolbox([tool(run=lambda *_: Outcome("Three views", images=images))])
    message = toolbox.run(CALL, Cancel(), room)
    assert (message.shown_images, message.result.status) == (images[:kept], "ok")
    assert message.content.startswith("Three views")
    assert (f"first {kept} of 3 pictures" in message.content) == (kept < 3)


def test_a_grant_holds_for_its_chat_and_its_definition_until_it_is_withdrawn():
    Grants().grant(tool(), "one")
    grants = Grants()
    assert [grants.allows(tool(), it) for it in ("one", "two", ALWAYS)] == [True, False, False]
    grants.grant(tool(), ALWAYS)
    assert grants.allows(tool(), "two")
    for changed in (tool(schema={}), tool(origin="other command"), tool("other")):
        assert not grants.allows(changed, "one")
    grants.forget_chat("one")
    [left] = grants.listing()
    assert left.chat == ALWAYS
    grants.withdraw(left)
    assert not grants.allows(tool(), "one")


@pytest.mark.parametrize("changes", [{"version": 2}, {"grants": [1]}])
def test_a_newer_or_damaged_file_allows_nothing(home, changes):
    Grants().grant(tool(), ALWAYS)
    path = home / "grants.json"
    path.write_text(text := json.dumps(json.loads(path.read_text()) | changes))
    assert not Grants().allows(tool(), "one")
    path.write_text(text)
    with pytest.raises(StorageError, match=r"grants\.json"):
        Grants().listing()
