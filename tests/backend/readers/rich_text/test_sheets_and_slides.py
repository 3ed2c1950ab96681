import pytest

from tests.office_files import part, pptx, shape, sheet, slide, xlsx

STYLES = (
    '<numFmts><numFmt numFmtId="164" formatCode="[h]:mm"/></numFmts>'
    '<fonts><font/><font><strike/></font></fonts><cellXfs><xf/><xf numFmtId="14"/>'
    '<xf numFmtId="10"/><xf numFmtId="164"/><xf fontId="1"/></cellXfs>'
)
STRINGS = '<si><r><t>m</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>2</t></r></si>'
POWER = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>'


def row(number, *values, hidden=0):
    cells = (f'<c r="{"ABC"[n]}{number}"><v>{value}</v></c>' for n, value in enumerate(values))
    return f'<row r="{number}" hidden="{hidden}">{"".join(cells)}</row>'


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('s="1"><v>46096</v>', "2026-03-15"),
        ('s="2"><v>0.155</v>', "15.50%"),
        ('s="3"><v>1.5</v>', "36:00:00"),
        ("><v>0.30000000000000004</v>", "0.3"),
        ("><f>2*3</f><v>6</v>", "6"),
        ("><f>2*3</f><v/>", "=2*3 (not calculated)"),
        ("><f>2*3</f>", "=2*3 (not calculated)"),
        ('t="e"><f>1/0</f><v>#DIV/0!</v>', "#DIV/0!"),
        ('t="s"><v>0</v>', "m^2"),
        ('s="4"><v>900</v>', "| 900 | [Struck out: A1] |\n| --- | --- |"),
    ],
)
def test_a_cell_reads_as_excel_shows_it(read, cell, text):
    file = xlsx(sheet(f'<row r="1"><c r="A1" {cell}</c></row>'), styles=STYLES, strings=STRINGS)
    assert read(file).text == text


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("0.00;[Red]0.00", "-5.00"),
        ("[$$-409]0_);[Red][$$-409]0_)", "-$5"),
        ("General;[Red]General", "-5"),
        ("0.000,;[Red]0.000,", "-0.005"),
        ("0;[Red]-0", "-5"),
        ("0;[Red](0)", "(5)"),
    ],
)
def test_a_negative_number_is_not_told_by_colour_alone(read, code, text):
    styles = STYLES.replace("[h]:mm", code)
    assert read(xlsx(sheet('<row><c s="3"><v>-5</v></c></row>'), styles=styles)).text == text


def test_dates_that_count_from_1904(read):
    cells = sheet('<row><c s="1"><v>44634</v></c></row>')
    assert (
        read(xlsx(cells, styles=STYLES, settings='<workbookPr date1904="1"/>')).text == "2026-03-15"
    )


def test_sheets_with_a_comment_a_merged_cell_and_a_hidden_row(read):
    comment = '<commentList><comment ref="A2"><text><t>Net?</t></text></comment></commentList>'
    first = sheet(row(1, 1, 2) + row(2, 3, 4), part("comments", "comments", comment))
    merged = '<mergeCells><mergeCell ref="B1:C1"/></mergeCells>'
    second = sheet(row(1, 5, 6) + row(2, 0, hidden=1) + row(3, 7, 8, 9), after=merged)
    document = read(xlsx(first, second))
    assert document.text == (
        "## S1\n\n| 1 | 2 |  |\n| --- | --- | --- |\n| 3 | 4 | [Comment on A2: Net?] |\n\n"
        "## S2\n\n| 5 | 6 | (merged) |\n| --- | --- | --- |\n| 7 | 8 | 9 |"
    )
    assert document.note == "Any hidden cells in file are left out."
    assert read(xlsx(first)).note == ""


def test_raised_text_in_a_sheets_comments_and_text_boxes(read):
    text = STRINGS.replace("si>", "text>")
    comment = part("comments", "comments", f'<comment ref="A1">{text}</comment>')
    box = part("drawing", "wsDr", f"<anchor><a:p>{POWER}</a:p></anchor>")
    read_text = read(xlsx(sheet(row(1, 5), comment, box))).text
    assert "| 5 | [Comment on A1: m^2] [Text box: 10^6] |" in read_text


def test_slides_keep_their_numbers_notes_and_comments(read):
    struck = '<a:r><a:rPr strike="sngStrike"/><a:t>900</a:t></a:r>'
    notes = slide(shape(POWER), kind="notesSlide", root="p:notes")
    comment = part("comments", "p:cmLst", '<p:cm authorId="0"><p:text>Old?</p:text></p:cm>')
    document = read(
        pptx(
            slide(shape("Cells", "title") + shape(POWER), notes),
            slide(""),
            slide(shape(struck), comment, root='p:sld show="0"'),
        )
    )
    assert document.text == (
        "[Slide 1]\n## Cells\n\n10^6\n\n> Speaker notes: 10^6\n\n[Slide 2]\n\n"
        "[Slide 3]\n(hidden slide)\n\n~~900~~\n\n[Comment by Ann: Old?]"
    )
    assert document.page_at(document.text.index("900")) == 3


def test_a_charts_values_stay_with_their_labels(read):
    def points(tag, code, values):
        listed = "".join(
            f'<c:pt idx="{n}"><c:v>{value}</c:v></c:pt>' for n, value in values.items()
        )
        cache = f"<c:numCache><c:formatCode>{code}</c:formatCode>{listed}</c:numCache>"
        return f"<c:{tag}>{cache}</c:{tag}>"

    series = points("cat", "d/m/yy", {0: 46096, 1: 46097}) + points("val", "0%", {1: 0.07})
    chart = part("chart", "c:chartSpace", f"<c:ser>{series}</c:ser>")
    document = read(pptx(slide('<p:graphicFrame><c:chart r:id="r0"/></p:graphicFrame>', chart)))
    assert document.text.endswith("| 2026-03-15 |  |\n| --- | --- |\n| 2026-03-16 | 7% |")
