from types import SimpleNamespace

import pytest

from fireside import Cancel, Message
from fireside.chats.reader import ChatReader
from fireside.chats.titles import title_in, title_request
from fireside.chats.writer import ChatWriter
from fireside.values.parts import Document
from tests.helpers import save_chat

QUESTION = Message("user", "Plan a trip to Lisbon, or to 東京, for a C# developer")


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Trip to Lisbon", "Trip to Lisbon"),
        ('\n**Title:** "A trip  to Lisbon."\n\nThis title is short', "A trip to Lisbon"),
        ("## Lisbon for C#", "Lisbon for C#"),
        ("「東京旅行」", "東京旅行"),
        ("", ""),
        ("Sure, here is a plan", ""),
        ("A title for the trip:\nLisbon", ""),
        ("Why bread comes out flat", ""),
        ("trip " * 11, ""),
        ("Lisbon\x1b[0m", ""),
        ("Lisbon \ufffd", ""),
    ],
)
def test_an_answer_is_cleaned_to_one_short_line_or_refused(text, title):
    assert title_in(SimpleNamespace(text=text, finish="end"), QUESTION) == title


def test_a_title_that_was_cut_off_is_refused():
    assert title_in(SimpleNamespace(text="Trip to", finish="length"), QUESTION) == ""


def test_a_reasoning_model_gets_no_time_to_think(scripted, load_inner):
    model = load_inner(scripted("<think>", "hm", "hm hm", loop=True))
    reply = model.run_idle(title_request(QUESTION, None), Cancel())
    assert (reply.reasoning, reply.generated_tokens <= 32) == ("", True)


def test_the_request_stays_short_whatever_the_message():
    first = Message("user", "東" * 99_999, parts=(Document("a.txt", "x" * 99_999),) * 50)
    assert len(title_request(first, None).messages[-1].full_text.encode()) < 600


def test_only_a_provisional_title_gives_way(database):
    (imported, _), (own, _) = save_chat("Imported", "q", "a"), save_chat("", "q", "a")
    reader, writer = ChatReader(database), ChatWriter(database)
    for chat in (imported, own):
        writer.rename(chat.id, "q", is_provisional=True)
    assert [each.id for each in reader.awaiting_title(0)] == [own.id]
    writer.rename(own.id, "q")
    writer.settle_title(own.id, "q", "The model's")
    writer.settle_title(imported.id, "Imported", "The model's")
    assert [each.title for each in reader.listing()] == ["q", "Imported"]
