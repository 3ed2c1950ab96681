"""What a message takes to the model. The tiny models spend a token on each character."""

import queue
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fireside import Cancel, Document, Engine, Message
from fireside.chats.chat_setup import ChatSetup
from fireside.documents.follow_ups import queries_for
from fireside.documents.hits import Hit
from fireside.documents.read_all import read_all
from fireside.documents.replying_model import EngineModel
from fireside.documents.retrieval import Retriever
from fireside.engine.worker import Worker
from fireside.values.errors import CancelledError, InputError, TooLongError
from fireside.values.events import Progress
from fireside.values.messages import amended, as_written
from fireside.values.request import TurnRequest
from fireside.values.sources import Passage, Sources
from fireside.values.work import Done, Load
from tests.helpers import chat
from tests.long_documents import FACTS, lease


@pytest.fixture
def model(scripted, cleanup):
    def load(context=4096, says=("Noted",), **setup):
        answers = queue.SimpleQueue()
        worker = cleanup.enter_context(closing(Worker(lambda _, answer: answers.put(answer))))
        worker.submit(Load(scripted(*says), Engine(context=context, threads=1)))
        while not isinstance(answers.get(), Done):
            pass
        return EngineModel(worker, worker.info, ChatSetup(**setup), "")

    return load


def asking(text, *documents):
    return amended(Message("user", text), parts=documents)


def prepared(model, message, history=(), hits=(), read_ahead=None):
    retriever = Retriever(lambda *_: [Hit(each, 1, True) for each in hits])
    return retriever.prepare(history, message, model, Cancel(), read_ahead=read_ahead)


def pages(message):
    return [each.page for each in message.sources.passages]


def test_a_document_that_fits_goes_in_whole(model):
    message = asking("What is the deposit?", lease(pages=6))
    assert prepared(model(), message) == message


def test_a_long_document_is_kept_whole_and_the_model_gets_its_passages(model):
    message = asking("How much is the deposit?", lease())
    found = prepared(model(), message)
    assert (pages(found), found.sources.attachments) == ([2], ("lease.pdf",))
    assert FACTS[2] in found.full_text
    assert FACTS[5] not in found.full_text
    assert as_written(found) == message


def test_of_several_documents_only_those_that_do_not_fit_are_searched(model):
    found = prepared(
        model(), asking("Which animals?", lease(), Document("note.txt", "Bring keys."))
    )
    assert [each.is_searched for each in found.documents] == [True, False]


def test_a_document_over_the_limit_of_a_prompt_is_searched(model):
    huge = Document("log.txt", f"{'-' * 20_000_001}\n\n{FACTS[2]}")
    assert FACTS[2] in prepared(model(), asking("What is the deposit?", huge)).full_text


def test_nothing_relevant_is_said_to_the_model_and_to_the_user(model):
    found = prepared(model(), asking("Who won the football championship?", lease()))
    assert "found nothing relevant" in found.full_text
    assert found.sources.summary == "Nothing relevant was found in lease.pdf"


def test_a_file_without_a_question_shows_its_start(model):
    assert "Clause 1.0" in prepared(model(), asking("", lease())).full_text


def test_a_document_is_searched_once_its_turn_is_dropped(model):
    loaded, history = model(), [asking("Read this.", lease(pages=6)), Message("assistant", "Yes")]
    short, long = (asking(f"Which animals may I keep? {'.' * count}") for count in (0, 1200))
    assert prepared(loaded, short, history) == short
    assert pages(prepared(loaded, long, history)) == [5]


def test_a_document_that_passages_push_out_is_searched_too(model):
    history = [asking("Read this.", lease(pages=6)), Message("assistant", "Yes")]
    hits = [Passage(file="other.txt", text="x" * 1200, collection="Flat")]
    found = prepared(model(collections=("Flat",)), asking("Which animals?"), history, hits)
    assert (found.sources.searched, pages(found)) == (("lease.pdf", "Flat"), [5, None])


def test_a_follow_up_finds_the_passages_of_what_it_refers_to(model):
    loaded = model()
    first = prepared(loaded, asking("Which tariffs are on offer?", lease()))
    history = [first, Message("assistant", "There are two:\n1. Juniper\n2. Larch")]
    assert pages(prepared(loaded, asking("and the second one?"), history))[0] == 11
    assert {8, 11} <= set(pages(prepared(loaded, asking("Why?"), history)))
    assert pages(prepared(loaded, asking("Who won the football championship?"), history)) == []
    assert pages(prepared(loaded, asking("Thanks!"), history)) == []


@pytest.mark.parametrize(
    "follow_up", ["and the second one?", "Und der zweite?", "第二个呢", "それはいくらですか"]
)
def test_a_chain_of_follow_ups_keeps_its_topic(follow_up):
    history = chat("Where do I park my car?", "Outside.", "Which tariffs are on offer?", "Two.")
    history += chat("Why?", "To choose.")
    assert "tariffs" in queries_for(follow_up, history)[0]
    assert "park" not in "".join(queries_for(follow_up, history))


@pytest.mark.parametrize(
    ("read", "ranked", "given"),
    [
        ("fbxa", "abcdef", "fbxac"),
        ("fedx", "abcdef", "fedabc"),
        ("xaybzc", "abcdef", "xaybc"),
        ("defghij", "abcdefghij", "defghabc"),
        ("xa", "", ""),
    ],
)
def test_passages_that_were_read_ahead_keep_their_places(model, read, ranked, given):
    def passages(letters):
        return tuple(Passage(file="f", text=each, collection="C") for each in letters)

    loaded, earlier = model(collections=("C",)), Sources(searched=("C",), passages=passages(read))
    found = prepared(loaded, asking("Why?"), hits=passages(ranked), read_ahead=earlier)
    assert found.sources.passages == passages(given)


def test_sources_are_kept_until_other_documents_apply(model):
    old, new = ([Passage(file="f", text=each, collection="C")] for each in ("old", "new"))
    loaded = model(collections=("C",))
    asked = prepared(loaded, asking("Why?"), hits=old)
    assert prepared(loaded, asked, hits=new) == asked
    assert prepared(model(), asked, hits=new) == asking("Why?")


def test_whatever_is_prepared_fits_the_context_with_room_for_a_reply(model):
    loaded = model(context=1024, system="Be brief.")

    @settings(max_examples=25)
    @given(st.lists(st.integers(1, 4), max_size=3), st.integers(0, 300), st.booleans())
    def check(lengths, padding, is_pinned):
        files = [lease(f"{at}.pdf", count) for at, count in enumerate(lengths)]
        history = [Message("user", "x" * 200, pinned=is_pinned), Message("assistant", "Yes")]
        found = prepared(loaded, asking(f"Clause deposit?{'.' * padding}", *files), history)
        assert loaded.room([*history, found], Cancel()).tokens >= 32

    check()


def reading(model, message, so_far, on_event=id, cancel=None):
    return read_all([], message, model, cancel or Cancel(), on_event, so_far)


def test_reading_all_gives_the_model_every_part_once(model):
    events, document = [], lease()
    noted = reading(model(2048), asking("What may I keep?", document), {}, events.append)
    parts = [it.messages[0].content for it in events if isinstance(it, TurnRequest)]
    assert " ".join(each.split('"""')[1] for each in parts).split() == document.text.split()
    assert all("What may I keep?" in each for each in parts)
    assert [it.done for it in events if isinstance(it, Progress)] == list(range(len(parts) + 1))
    assert [each.text for each in noted.sources.passages] == ["Noted"] * len(parts)
    assert noted.sources.passages[-1].place.endswith("to page 12")


def test_notes_that_do_not_fit_are_condensed(model):
    loaded = model(1024, says=["A long note. " * 8])
    noted = reading(loaded, asking("", lease(pages=30)), {})
    assert noted.content == "Summarize the document."
    assert pages(noted)[0] == 1
    assert noted.sources.passages[-1].place.endswith("page 30")
    assert loaded.room([noted], Cancel()).tokens > 100


def test_a_stopped_reading_goes_on_where_it_was(model):
    def stop_at_third(event):
        if isinstance(event, Progress) and event.done == 2:
            cancel.set()

    loaded, cancel, so_far, events = model(2048), Cancel(), {}, []
    with suppress(CancelledError):
        reading(loaded, asking("Why?", lease()), so_far, stop_at_third, cancel)
    noted = reading(loaded, asking("Why?", lease()), so_far, events.append)
    assert sum(isinstance(each, TurnRequest) for each in events) == len(pages(noted)) - 2


def test_reading_all_names_what_prevents_it(model):
    with pytest.raises(InputError, match="no attached file"):
        reading(model(), asking("Why?"), {})
    with pytest.raises(TooLongError, match="no room for this question"):
        reading(model(512), asking("Why? " * 60, lease()), {})


def test_a_file_that_is_attached_twice_costs_twice(model):
    assert pages(prepared(model(), asking("Which animals?", lease(pages=6), lease(pages=6)))) == [5]


def test_reading_all_for_a_later_question_reads_each_part_once(model):
    loaded = model(2048)
    history = [prepared(loaded, asking("What is the deposit?", lease())), Message("assistant", "9")]
    asked = prepared(loaded, asking("Which animals may I keep?"), history)
    noted = read_all(history, asked, loaded, Cancel(), id, {})
    assert pages(noted) == sorted(set(pages(noted)))
