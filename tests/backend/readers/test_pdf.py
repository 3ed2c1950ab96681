import numpy as np
import pytest

from fireside import Cancel, FiresideError
from fireside.readers.read import read_file, render_page
from tests.pdf_files import Pdf

SCAN = "q 600 0 0 400 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
BODY = "The body of the text is what has the most letters."


@pytest.fixture
def pdf():
    return Pdf()


@pytest.fixture
def save(pdf, tmp_path):
    def write(**options):
        (tmp_path / "a.pdf").write_bytes(pdf.data(**options))
        return tmp_path / "a.pdf"

    return write


@pytest.fixture
def page_text(pdf, save):
    def read(*drawings, annotations=(), **options):
        pdf.page(*drawings, annotations=annotations)
        return read_file(save(**options), Cancel()).text.removeprefix("[Page 1]\n")

    return read


def row(pdf, y, *cells):
    return "\n".join(pdf.text(it, 20 + 100 * at, y) for at, it in enumerate(cells) if it)


def field(x, y, entries):
    return f"/Subtype /Widget /Rect [{x} {y - 3} {x + 60} {y + 10}] {entries}"


def test_each_page_is_numbered_and_can_be_found_by_an_offset(pdf, save):
    pdf.page(pdf.text("😀 one")).page().page(pdf.text("three"))
    document = read_file(save(), Cancel())
    assert document.text == "[Page 1]\n😀 one\n\n[Page 2]\n\n[Page 3]\nthree"
    assert document.pages == tuple(document.text.index(f"[Page {it}]") for it in (1, 2, 3))
    assert document.note == ""


@pytest.mark.parametrize(
    ("script", "size", "rise", "after", "expected"),
    [
        ("6", 7, 4, " cells", "10^6 cells"),
        ("6", 10, 4, " cells", "10^6 cells"),
        ("-12", 7, 4, "", "10^-12"),
        ("n+1", 7, 4, "", "10^(n+1)"),
        ("2", 7, 4, "5", "10^(2)5"),
        ("2", 7, -2, " is two", "10₂ is two"),
        ("th", 7, 4, " May", "10th May"),
        ("6", 10, 0.5, "", "106"),
        ("6", 7, 0, "", "106"),
    ],
)
def test_raised_and_lowered_text(pdf, page_text, script, size, rise, after, expected):
    drawings = pdf.text("10"), pdf.text(script, 32, 350 + rise, size)
    assert page_text(*drawings, pdf.text(after, 32 + 0.6 * size * len(script))) == expected


@pytest.mark.parametrize("matrix", ["1 0 0 1 0 0", "0 1 -1 0 400 0"])
def test_a_table_keeps_its_empty_cells_even_if_it_lies_sideways(pdf, page_text, matrix):
    rows = [("Month", "Rent", "Fees"), ("May", "", "12"), ("A|B", "900", "")]
    drawings = [row(pdf, 350 - 14 * at, *cells) for at, cells in enumerate(rows)]
    assert page_text(f"{matrix} cm", *drawings, pdf.text("After it.", y=300)) == (
        "| Month | Rent | Fees |\n| --- | --- | --- |\n| May | | 12 |\n| A\\|B | 900 | |"
        "\n\nAfter it."
    )


def test_a_cell_of_several_lines_stays_in_its_row(pdf, page_text):
    wrapped = pdf.lines("Heating and", "water", y=330), pdf.text("80", 120, 330)
    assert page_text(row(pdf, 350, "Item", "Cost"), *wrapped).endswith("| Heating and water | 80 |")


def test_a_table_that_is_drawn_column_by_column(pdf, page_text):
    names, numbers = [f"Item {it}" for it in range(20)], [str(it * 7) for it in range(20)]
    assert "\n| Item 6 | 42 |\n" in page_text(pdf.lines(*names), pdf.lines(*numbers, x=200))


def test_a_list_is_not_a_table(pdf, page_text):
    assert page_text(row(pdf, 350, "1.", "one"), row(pdf, 338, "2.", "two")) == "1. one\n2. two"


def test_two_columns_are_read_one_after_the_other(pdf, page_text):
    left, right = (
        [f"Line {it} of the {side} column of prose" for it in range(20)]
        for side in ("left", "right")
    )
    text = page_text(pdf.lines(*left), pdf.lines(*right, x=300))
    assert text == "\n".join([*left, "", *right])


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (("the pay-", "ment is due"), "the payment\nis due"),
        (("well-known, well-", "known"), "well-known, well-known"),
        (("COVID-", "19 came"), "COVID-19\ncame"),
        (("Anglo-", "Saxon"), "Anglo-Saxon"),
        (("pages 10-", "20"), "pages 10-\n20"),
        (("\ufb01ne \uf731\uf732",), "fine 12"),
        (("\uf0b7 from 3\uf02d5 on",), "• from 3\ufffd5 on"),
    ],
)
def test_hyphens_ligatures_and_private_characters(pdf, page_text, lines, expected):
    assert page_text(pdf.lines(*lines)) == expected


@pytest.mark.parametrize(
    ("glyphs", "expected"),
    [
        ("שלום עולם"[::-1], "שלום עולם"),
        ([*"ריחמה", " ", *"1,250", " ", *"ןאכ"], "כאן 1,250 המחיר"),
        ([*"םע", " ", *"Word 365", " ", *"םיבתוכ"], "כותבים Word 365 עם"),
        ([*"(שדוחל)", " ", *"900"], "900 (לחודש)"),
        ([*")שדוחל(", " ", *"900"], "900 (לחודש)"),
        ([*"They say ", *"שלום"[::-1], *" in town all day."], "They say שלום in town all day."),
        (["م", "لا", "س"], "سلام"),
        (["\ufee1", "\ufefc", "\ufeb3"], "سلام"),
        (["ر", "حب"], "حبر"),
        (["ط", "\ufccb", "ل"], "للخط"),
        (["ط", "لخ", "ل"], "للخط"),
        ([*"20-10 ", *"صفحة"[::-1]], "صفحة 10-20"),
    ],
)
def test_arabic_and_hebrew_come_in_reading_order(pdf, page_text, glyphs, expected):
    assert page_text(pdf.text(glyphs)) == expected


def test_headings_by_the_size_of_their_type(pdf, page_text):
    title = pdf.text("A long", y=370, size=20), pdf.text("title", y=348, size=20)
    text = page_text(*title, pdf.text("Rent", y=310, size=14), pdf.text(BODY, y=296))
    assert text == f"# A long title\n\n## Rent\n{BODY}"


def test_headings_by_bookmarks(pdf, save):
    pdf.page(pdf.lines("1. Rent", BODY), bookmarks=["Rent", "Not on the page"])
    pdf.page(pdf.lines("Fees and", "charges", BODY), bookmarks=["FEES AND CHARGES"])
    lines = read_file(save(), Cancel()).text.splitlines()
    assert [it for it in lines if "#" in it] == ["# 1. Rent", "# Fees and charges"]


@pytest.mark.parametrize("lists_fields", [True, False])
def test_each_value_of_a_form_is_by_its_label(pdf, page_text, lists_fields):
    drawings = [
        pdf.text("Amount owed:"),
        pdf.text("I, __________, agree.", y=310),
        pdf.text("Town", y=270),
        pdf.text("Yes", 35, 210),
        pdf.text("No", 135, 210),
    ]
    box = "/Subtype /Widget /FT /Btn /AP << /N << /On null >> >>"
    fields = [
        field(100, 350, "/FT /Tx /T (a) /V (4,250)"),
        field(38, 310, "/FT /Tx /T (b) /V (Ann)"),
        field(20, 256, "/FT /Tx /T (c) /V (Leeds)"),
        f"{box} /Rect [20 208 30 218] /T (d) /V /On /AS /On",
        f"{box} /Rect [120 208 130 218] /T (e) /AS /Off",
        field(300, 100, "/FT /Tx /T (f) /TU (Date of birth) /V (1 May)"),
        field(300, 50, "/FT /Tx /T (g) /F 2 /V (hidden)"),
    ]
    text = page_text(*drawings, annotations=fields, lists_fields=lists_fields)
    assert list(filter(None, text.splitlines())) == [
        "Amount owed: 4,250",
        "I, Ann , agree.",
        "Town: Leeds",
        "[x] Yes | [ ] No",
        "Date of birth: 1 May",
    ]


def test_dots_and_stray_letters_are_no_labels(pdf, page_text):
    dots = [pdf.text(".", x, 350) for x in (100, 120, 140)]
    drawings = pdf.text("Wages"), *dots, pdf.text("Name", 40, 300), pdf.text("P", 20, 286)
    fields = [field(160, 350, "/FT /Tx /T (a) /V (900)"), field(40, 286, "/FT /Tx /T (b) /V (Ann)")]
    assert page_text(*drawings, annotations=fields) == "Wages | 900\n\nName: Ann\nP"


def test_a_list_box_gives_what_it_shows(pdf, page_text):
    choice = field(60, 350, "/FT /Ch /Ff 131072 /T (a) /Opt [[(1) (France)] [(2) (Peru)]] /V (2)")
    assert page_text(pdf.text("Land"), annotations=[choice]) == "Land: Peru"


def test_comments_and_struck_text(pdf, page_text):
    over = "/Rect [49 346 69 360] /QuadPoints [49 360 69 360 49 346 69 346]"
    annotations = [
        f"/Subtype /Highlight {over} /T (Ann) /Contents (Sure?)",
        f"/Subtype /Popup {over} /Contents (Sure?)",
        f"/Subtype /StrikeOut {over}",
        "/Subtype /FreeText /Rect [120 346 160 360] /Contents (750)",
    ]
    assert page_text(pdf.text("Rent 900 a month"), annotations=annotations) == (
        "Rent 900 a month: 750\n\n[Comment by Ann on “900”: Sure?]\n\n[Struck out: “900”]"
    )


def test_text_outside_the_page_is_left_out(pdf, page_text):
    assert page_text(pdf.text("shown"), pdf.text("cropped", y=500)) == "shown"


def test_pages_that_cannot_be_read_are_named(pdf, save):
    pdf.page(pdf.text(BODY)).page(SCAN).page(SCAN, pdf.text("Scanned by us")).page()
    pdf.page(SCAN).page(pdf.text("\ue001\ue002\ue003"))
    assert read_file(save(), Cancel()).note == (
        "a.pdf has no text on pages 2–3, 5; any scans there are left out. "
        "In a.pdf, the fonts of page 6 do not say which letters they draw, so that is left out."
    )


def test_a_locked_file_is_named_as_such(pdf, save):
    key = f"<{'00' * 32}>"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O {key} /U {key} >> /ID [<00> <00>]"
    pdf.page(pdf.text(BODY))
    with pytest.raises(FiresideError, match=r"a\.pdf is locked with a password"):
        read_file(save(trailer=lock), Cancel())


def yellow_pixels(picture):
    header, _, data = picture.partition(b"\n")
    width, height = map(int, header.split()[1:3])
    pixels = np.frombuffer(data, np.uint8).reshape(height, width, 3)
    return (width, height), np.argwhere((pixels[..., 0] == 255) & (pixels[..., 2] < 200))


def test_a_row_is_highlighted_and_not_the_same_cells_of_other_rows(pdf, save):
    columns = ["Layoff for good"] * 20, ["Leeds"] * 20, map(str, range(20))
    pdf.page(*(pdf.lines(*cells, x=20 + 150 * at) for at, cells in enumerate(columns)))
    picture = render_page(save(), 1, 600, Cancel(), marking="| Layoff for good | Leeds | 5 |")
    heights = yellow_pixels(picture)[1][:, 0]
    assert [heights.min(), heights.max()] == pytest.approx([102, 112], abs=4)


def test_a_page_is_rendered_with_the_passage_highlighted(pdf, save):
    pdf.page().page(pdf.text("The rent is due."), pdf.lines("The pay-", "ment is late.", y=100))
    path = save()
    size, yellow = yellow_pixels(
        render_page(path, 2, 600, Cancel(), marking="The payment\nis late")
    )
    assert size == (600, 400)
    assert [*yellow.min(0), *yellow.max(0)] == pytest.approx([292, 20, 314, 92], abs=4)
    assert len(yellow_pixels(render_page(path, 2, 600, Cancel(), marking="Other words"))[1]) == 0
    with pytest.raises(FiresideError, match="has no page 3"):
        render_page(path, 3, 600, Cancel())
    path.unlink()
    with pytest.raises(FiresideError, match="moved or deleted"):
        render_page(path, 1, 600, Cancel())
