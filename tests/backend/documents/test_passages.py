from hypothesis import given
from hypothesis import strategies as st

from fireside.documents.passages import split
from fireside.values.parts import Document


def spans(text, name="a.md", **fields):
    return list(split(Document(name, text, **fields)))


PIECES = st.sampled_from(
    [
        "word ",
        "End. ",
        "\n",
        "\n\n",
        "\n# Head\n",
        "| a | b |\n",
        "|---|---|\n",
        "```\n",
        "猫。",
        " ",
    ]
)


@given(st.lists(st.tuples(PIECES, st.integers(1, 300)), max_size=12))
def test_no_text_is_lost_or_doubled_and_no_passage_is_long(pieces):
    text = "".join(piece * times for piece, times in pieces)
    found = spans(text)
    assert "".join(span.gap + span.body for span in found) == text.rstrip()
    assert all(span.body.strip() and len(span.body) <= 1000 for span in found)
    assert not "".join(span.gap for span in found).strip()


def test_prose_is_cut_after_sentences_into_even_parts():
    bodies = [span.body for span in spans("The tenant keeps the garden tidy. " * 95)]
    assert len(bodies) == 4
    assert all(body.endswith("tidy.") and len(body) > 500 for body in bodies)


def test_chinese_passages_have_fewer_characters():
    bodies = [span.body for span in spans("租客应当保持花园整洁。" * 100)]
    assert all(body.endswith("。") and 130 < len(body) <= 250 for body in bodies)


def test_a_passage_keeps_to_its_page_and_carries_the_heading_over():
    text = "[Page 1]\n# Lease\n## Rent\nIt is due\n\n[Page 2]\nmonthly.\n## Pets\nNone.\n[Page 3]\n"
    pages = tuple(text.index(f"[Page {number}]") for number in (1, 2, 3))
    assert [(it.page, it.heading, it.text) for it in spans(text, "a.pdf", pages=pages)] == [
        (1, "Rent", "# Lease\n## Rent\nIt is due"),
        (2, "Rent", "monthly."),
        (2, "Pets", "## Pets\nNone."),
    ]


def test_a_comment_in_code_is_no_heading():
    assert [it.heading for it in spans("# Use\n```sh\n# first\nls\n```\n")] == ["Use"]
    assert [it.heading for it in spans("# first\nls\n", "a.sh", encoding="utf-8")] == [""]


def test_each_passage_of_a_table_has_its_header_and_whole_rows():
    header, rows = "| Item | Price |\n| --- | --- |\n", [f"| No. {n} | {n} |" for n in range(300)]
    *table, last = spans(header + "\n".join(rows) + "\n\n" + "All prices are net. " * 80)
    table = [span.text for span in table if "|" in span.body]
    assert len(table) > 5
    assert all(text.startswith(header) for text in table)
    assert [row for text in table for row in text.splitlines() if "No." in row] == rows
    assert "|" not in last.text


def test_each_passage_of_a_csv_file_has_its_first_line():
    found = spans("item,price\n" + "A nail. Steel,3\n" * 300, "a.csv", encoding="utf-8")
    assert len(found) > 3
    assert all(span.text.startswith("item,price\nA nail. Steel,3\n") for span in found)
