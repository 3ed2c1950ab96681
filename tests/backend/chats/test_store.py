import os
import sqlite3
from contextlib import closing
from unicodedata import decomposition

import hypothesis.strategies as st
import pytest
from hypothesis import given

from fireside import FiresideError, Message
from fireside.chats import backups, words
from fireside.chats.database import DamagedError, Database, database_path
from fireside.chats.reader import ChatReader
from fireside.chats.records import EMPTY_DRAFT, ChatRecord, Node, draft_of
from fireside.chats.writer import ChatWriter
from fireside.values.parts import Document
from tests.helpers import save_chat


def test_a_newer_database_is_refused_untouched(home):
    home.mkdir()
    with closing(sqlite3.connect(database_path())) as raw:
        raw.execute("PRAGMA user_version = 99")
    before = database_path().read_bytes()
    with pytest.raises(FiresideError, match="newer Fireside"):
        Database(database_path())
    assert [each.read_bytes() for each in home.iterdir()] == [before]


def test_pieces_can_be_gathered_by_another_process_in_mid_reply(database):
    chat, reply = ChatRecord(), Node(Message("assistant", ""))
    writer = ChatWriter(database)
    writer.add(chat, reply)
    writer.append(reply.id, "one\0 ", "a")
    with closing(Database(database_path())) as other:
        ChatWriter(other).gather_pieces()
    writer.append(reply.id, "two\ud800", "b")
    writer.update(chat.id, reply)
    [read] = ChatReader(database).tree(chat.id)
    assert (read.text, read.reasoning) == ("one\0 two?", "ab")


def test_a_message_outlives_another_windows_deletions(database):
    (chat, (question, answer)), writer = save_chat("T", "q", "a"), ChatWriter(database)
    writer.remove(chat.id, answer)
    writer.set_deleted(chat.id, True)
    writer.add(chat, late := Node(Message("user", "late"), parent=answer.id))
    assert [each.id for each in ChatReader(database).path(chat.id, late.id)] == [
        question.id,
        late.id,
    ]
    assert ChatReader(database).chat(chat.id).title == "T"


def test_a_purged_chat_leaves_no_text_in_the_file(home):
    chat, _ = save_chat("Title", "My Secret Plan.", "ok")
    with closing(Database(database_path())) as database:
        ChatWriter(database).set_deleted(chat.id, True)
        ChatWriter(database).purge([chat.id])
        assert ChatReader(database).search("secret") == []
    assert b"ecret" not in database_path().read_bytes()


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("creme BRULEE", "accents"),
        ("Straße", "accents"),
        ("lodz", "accents"),
        ("东京", "cjk"),
        ("東京", "cjk2"),
        ("らーめん", "cjk2"),
        ("学", "cjk"),
        ("한국", "korean"),
        ("C++", "code"),
        ("std::vector<int>", "code"),
        ('"don\'t" (', "code"),
        ("NOT or", "code"),
        ("vect", "code"),
        ("🙂", "korean"),
        ("cjk2", "cjk2"),
        ("京东", None),
        ("C#", None),
        ("* ^ -", None),
    ],
)
@pytest.mark.parametrize("is_draft", [False, True])
def test_search(database, query, title, is_draft):
    def save(name, text):
        save_chat(name, "q", "" if is_draft else text, draft=draft_of(text if is_draft else ""))

    save("accents", "Crème brûlée in der STRASSE von Łódź, cat")
    save("cjk", "我在东京大学读书")
    save("cjk2", "東京でらーめんを食べた")
    save("korean", "한국어를 배워요🙂")
    save("code", "In C++, don't use std::vector<int> or not?")
    assert [each.title for each in ChatReader(database).search(query)] == ([title] if title else [])


def test_a_chat_that_is_only_a_draft_is_found_until_it_is_deleted(database):
    chat, reader, writer = ChatRecord(), ChatReader(database), ChatWriter(database)
    writer.set_draft(chat, draft_of("", [Document("lease.txt", "rent")]), EMPTY_DRAFT)
    assert [(each.id, each.excerpt) for each in reader.search("lease")] == [(chat.id, "lease.txt")]
    assert reader.search("ease") == []
    writer.set_deleted(chat.id, True)
    assert reader.search("lease") == []


def test_any_query_is_words_and_never_syntax(database):
    save_chat("T", "needle")

    @given(st.text("\"*^-+#():{}'\\ ANDORNEAR\0é\ud800\uff02\uff0a\uff08_") | st.text())
    def check(query):
        assert len(ChatReader(database).search(f"needle {query}")) <= 1

    check()


def test_no_character_folds_into_syntax(database):
    changed = [it for it in map(chr, range(0x110000)) if it.isascii() or decomposition(it)]
    for start in range(0, len(changed), 200):
        terms = (f"a{each}b" for each in changed[start : start + 200] if not each.isspace())
        save_chat(str(start), text := " ".join(terms))
        assert str(start) in [each.title for each in ChatReader(database).search(text)]
    for each in changed:
        assert words.match_expression(f"a{each}b").count('"') % 2 == 0


def test_a_message_is_found_by_its_own_text(database):
    @given(st.text() | st.text('\uff02"_*a 東\u0301'))
    def check(text):
        chat, _ = save_chat("T", query := f"needle {text}")
        assert chat.id in [each.id for each in ChatReader(database).search(query)]

    check()


def test_the_whole_query_is_located_before_any_of_its_words():
    assert words.locate("Step 1, step 57", "STEP  57") == range(8, 15)
    assert words.locate("57th step", "step 57") == range(5, 9)


def test_an_excerpt_begins_with_a_whole_word():
    assert words.excerpt("Remember to buy zucchini", "zucch") == "…to buy zucchini"


def test_a_hit_is_located_in_the_original_text():
    text = "Große ﬁne Crème"
    place = words.locate(text, "creme")
    assert text[place.start : place.stop] == "Crème"


@pytest.mark.parametrize(
    "damage", ["SET outcome = '{'", "SET role = 'x'", "SET parent = 5", "SET text = x'ff'"]
)
def test_jan_3693_a_damaged_chat_is_named_and_the_others_open(database, damage):
    (bad, _), (good, _) = save_chat("Bad", "q", "a"), save_chat("Good", "q", "a")
    database.rows(f"UPDATE messages {damage} WHERE id = ?", bad.head)
    with pytest.raises(FiresideError, match="“Bad” is damaged"):
        ChatReader(database).path(bad.id, bad.head)
    assert len(ChatReader(database).path(good.id, good.head)) == 2


def test_a_damaged_database_never_replaces_its_backup():
    save_chat("T", "word " * 9000)
    backups.back_up(database_path())
    [backup] = backups.backups_of(database_path())
    os.utime(backup, (0, 0))
    good, data = backup.read_bytes(), database_path().read_bytes()
    database_path().write_bytes(data[:-20_000] + bytes(20_000))
    with pytest.raises(DamagedError):
        backups.back_up(database_path())
    assert backup.read_bytes() == good
