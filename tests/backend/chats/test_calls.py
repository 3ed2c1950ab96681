"""Saving and finding tool calls and their results."""

import json
from contextlib import closing

import pytest

from fireside.chats import backups
from fireside.chats.chat_setup import ChatSetup
from fireside.chats.database import Database, database_path, make_durable
from fireside.chats.preset_file import read_preset
from fireside.chats.presets import MODEL_DEFAULTS, built_in
from fireside.chats.reader import ChatReader
from fireside.chats.records import ChatRecord, Node
from fireside.chats.store import Store
from fireside.chats.writer import ChatWriter
from fireside.values.errors import StorageError
from fireside.values.messages import Message
from fireside.values.tools import CutCall, ToolCall

ARGUMENTS = {"city": "Orléans\nLoiret", "days": [17, {"unit": "kelvin"}]}
CALL = ToolCall("c1", "get_forecast", ARGUMENTS, server="meteo")


def excerpts(database, query):
    return [each.excerpt for each in ChatReader(database).search(query)]


def test_a_reply_gains_calls_and_a_result_replaces_its_placeholder(database):
    chat, writer, reply = ChatRecord(), ChatWriter(database), Node(Message("assistant", ""))
    writer.add(chat, reply)
    writer.append(reply.id, "Looking.", "")
    reply.append("Looking.", "")
    for calls in ([CutCall("get_forecast", '{"city": "Nant')], [CALL]):
        reply.set_calls(calls)
        writer.update(chat.id, reply)
    result = Node(Message.result_of(CALL, "Nothing came.", "unfinished"), parent=reply.id)
    writer.add(chat, result)
    result.message = Message.result_of(CALL, "Drizzle")
    writer.update(chat.id, result)
    assert [it.message for it in ChatReader(database).tree(chat.id)] == [
        Message("assistant", "Looking.", parts=[CALL]),
        result.message,
    ]
    found = [bool(excerpts(database, it)) for it in ("Nant", "came", "drizzle", "looking kelvin")]
    assert found == [False, False, True, True]


@pytest.mark.parametrize("query", ["get_forecast", "meteo", "orleans", "loiret", "17", "unit"])
def test_a_call_is_found_by_its_name_its_server_and_its_arguments(database, query):
    ChatWriter(database).add(ChatRecord(), Node(Message("assistant", "", parts=[CALL])))
    [excerpt] = excerpts(database, query)
    assert query in excerpt.lower().replace("é", "e")
    assert excerpts(database, "c1") == excerpts(database, "arguments") == []


def test_updating_a_message_that_another_window_deleted_leaves_nothing(database):
    ChatWriter(database).update("gone", Node(Message.result_of(CALL, "Drizzle")))
    assert [database.value(f"SELECT count(*) FROM {it}") for it in ("parts", "search")] == [0, 0]


def test_making_durable_commits_to_the_log_even_while_another_connection_reads(database):
    ChatWriter(database).add(ChatRecord(), Node(Message("user", "Hello")))
    log = database_path().with_name("chats.db-wal")
    with database.transaction(writes=False):
        database.rows("SELECT * FROM chats")
        size = log.stat().st_size
        make_durable(database_path())
        assert log.stat().st_size > size


def test_syncing_says_when_a_change_is_only_in_memory():
    chat = ChatRecord()
    database_path().mkdir(parents=True)
    with closing(Store(database_path())) as store:
        store.save([lambda writer: writer.add(chat, Node(Message.result_of(CALL, "Drizzle")))])
        with pytest.raises(StorageError, match="Cannot use the chat database"):
            store.sync()
        database_path().rmdir()
        store.sync()
        with closing(Database(database_path())) as other:
            assert [each.text for each in ChatReader(other).tree(chat.id)] == ["Drizzle"]


def test_pinning_keeps_the_result_that_another_window_has_saved(database):
    chat, node = ChatRecord(), Node(Message.result_of(CALL, "Drizzle"))
    ChatWriter(database).add(chat, node)
    ChatWriter(database).set_pinned(node.id, True)
    [read] = ChatReader(database).tree(chat.id)
    assert (read.pinned, read.text) == (True, "Drizzle")


def test_calls_come_back_from_a_backup_and_are_erased_with_their_chat(database):
    chat, reply = ChatRecord(), Node(Message("assistant", "", parts=[CALL]))
    ChatWriter(database).add(chat, reply)
    backups.back_up(database_path())
    restored = database_path().with_name("restored.db")
    assert backups.recover(backups.backups_of(database_path())[0], restored) == 1
    with closing(Database(restored)) as other:
        assert [each.message for each in ChatReader(other).tree(chat.id)] == [reply.message]
        ChatWriter(other).set_deleted(chat.id, True)
        ChatWriter(other).purge([chat.id])
    assert b"kelvin" not in restored.read_bytes()


def test_a_preset_file_brings_only_the_keys_of_tools(tmp_path):
    more = {"mcpServers": {"web": {"command": "run"}}, "grants": ["web/fetch"]}
    setup = {"tools": ["web/fetch"], **more}
    path = tmp_path / "a.json"
    path.write_text(json.dumps({"format": "fireside-preset", "version": 1, "setup": setup}))
    preset, _ = read_preset(path)
    assert preset.as_json() == {"tools": ["web/fetch"]}
    with_tools = preset.applied_to(ChatSetup())
    assert built_in()[MODEL_DEFAULTS].applied_to(with_tools).tools == ("web/fetch",)
