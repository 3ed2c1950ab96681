import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fireside import Cancel, CancelledError
from fireside.documents.attachments import AttachmentIndex
from fireside.values.parts import Document

LEASE = """# Rent
The rent is paid on the first of the month.

# Deposit
The deposit of 900 euros is returned within 14 days.

# Boiler
The boiler has a warranty of two years. What else is there? It is what it is.
"""
WORDS = [f"w{number}" for number in range(500)]
FILLER = "".join(
    f"# {n}\nIt is what the {' '.join(random.Random(n).sample(WORDS, 9))}.\n" for n in range(1500)
)


def search(text, query, limit=5):
    return AttachmentIndex().search([Document("a.md", text)], query, limit, Cancel())


@pytest.fixture(scope="module", params=[LEASE, LEASE + FILLER], ids=["short", "long"])
def relevant(request):
    index, documents = AttachmentIndex(), [Document("a.md", request.param)]
    return lambda query: [
        hit.passage.heading
        for hit in index.search(documents, query, 5, Cancel())
        if hit.is_relevant
    ]


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("When is the rent due?", "Rent"),
        ("How much is the deposit?", "Deposit"),
        ("RETURNING deposits", "Deposit"),
        ("Is the boiler's warranty still valid?", "Boiler"),
        ("euro", "Deposit"),
    ],
)
def test_any_form_of_some_of_the_words_finds_a_passage(relevant, query, heading):
    assert relevant(query) == [heading]


@pytest.mark.parametrize(
    "query",
    ["thanks!", "What is it?", "What is the capital of Peru?", "", "?!", "谢谢", "Merci beaucoup"],
)
def test_nothing_is_relevant_to_courtesy_or_to_another_topic(relevant, query):
    assert relevant(query) == []


def test_one_stray_word_in_a_long_file_is_not_enough():
    query = "Which planet has the shortest years?"
    assert [hit.is_relevant for hit in search(LEASE + FILLER, query)] == [False]


def test_a_passage_that_outranks_a_relevant_one_is_relevant():
    common = "".join(f"# {n}\nThe staff met in room {n}.\n" for n in range(50))
    hits = search(f"{common}# Audit\nThe audit found nothing.", "staff room audit costs")
    assert (hits[0].passage.heading, hits[0].is_relevant) == ("Audit", True)


def test_a_query_of_common_words_alone_is_still_searched():
    assert search(LEASE, "it is what it is")[0].passage.heading == "Boiler"


@given(st.text() | st.text("\"\uff02*:^()-+ \0\ud800ANDORNEAR{}'"))
def test_no_query_is_syntax(relevant, noise):
    assert set(relevant(noise)) <= {"Rent", "Deposit", "Boiler", *map(str, range(1500))}


def test_a_question_after_a_long_pasted_text_is_found():
    pasted = " ".join(f"x{number}" for number in range(20_000))
    assert search(LEASE, f"{pasted} And the deposit?")[0].passage.heading == "Deposit"


LANGUAGES = """# zh-deposit
押金为三千元，退租后十四天内退还。
# zh-pets
租客可以养猫，但不得养狗。
# ja-rent
家賃は毎月二十五日までに振り込んでください。
# ja-food
冷蔵庫にりんごとチーズがあります。Wi-Fiルーターは棚の上です。
# ko
보증금은 계약이 끝나면 돌려줍니다.
# th
ค่าเช่าต้องชำระทุกเดือน
# hi
किराया हर महीने देना है।
# fr
Le dépôt de garantie est rendu en été.
"""  # noqa: RUF001


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("押金", "zh-deposit"),
        ("请问押金什么时候退还呢", "zh-deposit"),
        ("猫", "zh-pets"),
        ("我可以养狗吗", "zh-pets"),
        ("家賃はいつ払いますか", "ja-rent"),
        ("りんご", "ja-food"),
        ("ﾙｰﾀｰはどこですか", "ja-food"),
        ("wi-fi", "ja-food"),
        ("보증금이 얼마인가요", "ko"),
        ("ค่าเช่า", "th"),
        ("किराया", "hi"),
        ("Où est le depot ?", "fr"),
    ],
)
def test_other_languages(query, heading):
    best = search(LANGUAGES, query)[0]
    assert (best.passage.heading, best.is_relevant) == (heading, True)


@pytest.mark.parametrize("query", ["法国的首都是哪里", "ありがとうございます", "富士山の高さは"])
def test_other_topics_in_chinese_and_japanese(query):
    assert not any(hit.is_relevant for hit in search(LANGUAGES, query))


@pytest.mark.parametrize(
    ("query", "headings"),
    [("押金是多少", ["zh-deposit"]), ("金曜日は", ["ja-day"]), ("金", ["ja-day", "zh-deposit"])],
)
def test_one_character_of_a_word_is_not_enough(query, headings):
    hits = search(f"{LANGUAGES}# ja-day\n金曜日に会議があります。", query)
    assert sorted(hit.passage.heading for hit in hits if hit.is_relevant) == headings


def test_a_passage_and_its_surroundings_read_as_the_document_does():
    passage = search(LEASE, "deposit")[0].passage
    assert passage.text.startswith("# Deposit")
    assert passage.before + passage.text + passage.after == LEASE.rstrip()


def test_several_documents_are_ranked_as_one_and_a_text_comes_once():
    documents = [
        Document("note.txt", "Ask about the deposit.", path="/x/note.txt"),
        Document("a.md", LEASE),
        Document("copy.md", LEASE),
    ]
    hits = AttachmentIndex().search(documents, "deposit returned", 5, Cancel())
    assert [(it.passage.file, it.passage.path) for it in hits] == [
        ("a.md", ""),
        ("note.txt", "/x/note.txt"),
    ]


def test_indexing_can_be_cancelled_and_is_then_done_afresh():
    index, documents, cancel = AttachmentIndex(), [Document("a.md", LEASE)], Cancel()
    cancel.set()
    with pytest.raises(CancelledError):
        index.search(documents, "rent", 5, cancel)
    assert len(index.search(documents, "rent", 5, Cancel())) == 1


def test_a_formula_is_found_without_its_lowered_digits():
    [hit] = search("Pure H₂O is clear.", "H2O")
    assert hit.is_relevant
