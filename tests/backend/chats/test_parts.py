import dataclasses

import pytest

from fireside import Document, FiresideError, Message, Text
from fireside.chats.database import database_path
from fireside.chats.reader import ChatReader
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, draft_of
from fireside.chats.writer import ChatWriter

NOTES = Document("notes.txt", "Secret plan\n")


def blobs(database):
    return database.value("SELECT count(*) FROM blobs")


def test_the_model_gets_the_parts_before_the_text(load, babbler):
    message = Message("user", "Why?", parts=[NOTES, Text("Be brief.")])
    assert message.content == "Why?"
    assert load(babbler).prompt([message], template="raw").text == (
        '<s>File: notes.txt\n"""\nSecret plan\n"""\n\nBe brief.\n\nWhy?'
    )


def test_messages_with_equal_parts_are_equal_keys():
    one = Message("user", "", parts=[NOTES])
    assert {one: 1}[Message("user", "", parts=(dataclasses.replace(NOTES),))] == 1
    assert one != Message("user", "", parts=[dataclasses.replace(NOTES, text="Other")])


def test_lone_surrogates_are_cleaned_on_the_way_in():
    message = Message("user", "a\ud83d", parts=[Document("\udcff", "b\ud83d")], reasoning="\ud83d")
    assert (message.full_text, message.reasoning) == ('File: ?\n"""\nb?\n"""\n\na?', "?")


@pytest.mark.parametrize("parts", ["text", ["text"], NOTES, None])
def test_parts_of_the_wrong_type_are_refused(parts):
    with pytest.raises(FiresideError, match="parts must be a list of"):
        Message("user", "", parts=parts)


def test_a_draft_over_the_size_limit_is_kept_but_cannot_be_prompted(database):
    half, chat = Document("half", "x" * 10_000_001), ChatRecord()
    with pytest.raises(FiresideError, match="20 MB"):
        Message("user", "", parts=[half, half])
    ChatWriter(database).set_draft(chat, draft_of("", [half, half]), EMPTY_DRAFT)
    draft = ChatReader(database).chat(chat.id).draft
    assert draft.parts == (half, half)
    with pytest.raises(FiresideError, match="20 MB"):
        _ = draft.full_text


def test_a_message_comes_back_from_the_database_equal(database):
    message = Message(
        "user", "", parts=[Text("a"), NOTES, Document("b", "\0", "note")], pinned=True
    )
    ChatWriter(database).add(chat := ChatRecord(), Node(message))
    assert [each.message for each in ChatReader(database).tree(chat.id)] == [message]


def test_bytes_are_stored_once_and_go_with_their_last_user(database):
    writer, one, two = ChatWriter(database), ChatRecord(), ChatRecord()
    draft, renamed = draft_of("", [NOTES]), dataclasses.replace(NOTES, name="copy.txt")
    writer.add(one, node := Node(draft))
    writer.add(two, Node(draft_of("", [renamed])))
    writer.set_draft(one, draft, EMPTY_DRAFT)
    counts = [blobs(database)]
    writer.remove(one.id, node)
    writer.set_deleted(two.id, True)
    writer.purge([two.id])
    counts.append(blobs(database))
    assert ChatReader(database).chat(one.id).draft == draft
    writer.set_draft(one, draft_of("text"), draft)
    assert [*counts, blobs(database)] == [1, 1, 0]
    database.close()
    assert b"Secret" not in database_path().read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM blobs",
        "UPDATE blobs SET bytes = x'41'",
        "UPDATE parts SET kind = 'other'",
        "UPDATE parts SET fields = '{'",
    ],
)
def test_a_damaged_part_names_its_chat(database, damage):
    ChatWriter(database).add(chat := ChatRecord(title="Bad"), Node(draft_of("", [NOTES])))
    database.rows(damage)
    with pytest.raises(FiresideError, match="“Bad” is damaged"):
        ChatReader(database).tree(chat.id)
