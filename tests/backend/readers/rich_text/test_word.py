import io

import docx as python_docx
import pytest

from tests.office_files import doc, docx, paragraph, part, run

UP, DOWN = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
NEW_PAGE = "<w:r><w:lastRenderedPageBreak/></w:r>"
HALF = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
STYLES = part(
    "styles",
    "w:styles",
    f'<w:style w:styleId="Up"><w:rPr>{UP}</w:rPr></w:style>'
    '<w:style w:styleId="Power"><w:basedOn w:val="Up"/></w:style>',
)


def field(data):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def row(*cells, settings=""):
    return f"<w:tr>{settings}{''.join(f'<w:tc>{paragraph(it)}</w:tc>' for it in cells)}</w:tr>"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (run("10") + run("6", UP) + run(" cells"), "10^6 cells"),
        (run("10") + run("-", UP) + run("1", UP + "<w:b/>") + run("2", UP), "10^-12"),
        (run("10") + run("6", '<w:rStyle w:val="Power"/>'), "10^6"),
        (run("10") + run("6", '<w:position w:val="8"/>'), "10^6"),
        (run("1") + run(" and more", '<w:position w:val="8"/>'), "1 and more"),
        (run("A whole line", UP), "A whole line"),
        (run("2") + run("3", UP) + run("5"), "2^(3)5"),
        (run("2") + run("3 ", UP) + run("5"), "2^3 5"),
        (run("x") + run("n+1", UP) + run(" y") + run("i", DOWN), "x^(n+1) y_i"),
        (run("H") + run("2", DOWN) + run("O"), "H₂O"),
        (run("1") + run("st", UP), "1st"),
        (run("3") + run("1", UP) + run("/") + run("2", DOWN), "3 1/2"),
        (f"{run('Take ')}<m:oMath>{HALF}</m:oMath>", "Take $1/2$"),
        (run("9", "<w:strike/>") + run("00", "<w:dstrike/>") + run("750"), "~~900~~750"),
        (f"<w:del>{run('900')}</w:del><w:ins>{run('750')}</w:ins>", "750"),
        (f"<w:moveFrom>{run('a')}</w:moveFrom>{run('b')}<w:moveTo>{run('a')}</w:moveTo>", "ba"),
        (run("1") + run("0", "<w:vanish/>") + run("5", '<w:vanish w:val="0"/>'), "15"),
        ("<w:r><w:t>10</w:t><w:noBreakHyphen/><w:t>20</w:t></w:r>", "10-20"),
        (f'{run("5 ")}<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>{run("g")}', "5 μg"),
        (run("\uf0a3\uf0b1\uf0b4m", '<w:rFonts w:ascii="Symbol"/>'), "≤±×μ"),
        (field("<w:checkBox><w:checked/></w:checkBox>") + field("<w:checkBox/>"), "[x][ ]"),
        (
            field(
                '<w:ddList><w:result w:val="1"/>'
                '<w:listEntry w:val="No"/><w:listEntry w:val="Yes"/></w:ddList>'
            ),
            "Yes",
        ),
        (
            f"<w:r><w:ruby><w:rt>{run('ほん')}</w:rt><w:rubyBase>{run('本')}</w:rubyBase></w:ruby></w:r>",
            "本",
        ),
        (run("a_b * [c] &lt;d&gt;", "<w:b/>"), "a_b * [c] <d>"),
    ],
    ids=lambda value: "" if "<w:" in value else value,
)
def test_a_line_reads_as_word_shows_it(read, content, text):
    assert read(docx(paragraph(content), STYLES)).text == text


def test_headings_headers_comments_and_merged_cells(read):
    document, data = python_docx.Document(), io.BytesIO()
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.add_heading("Rent", 2)
    document.add_comment(document.add_paragraph().add_run("Monthly."), "Sure?", author="Ann")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "North"
    table.cell(0, 1).merge(table.cell(0, 2)).text = "900"
    table.cell(1, 2).text = "a|b\nc"
    document.save(data)
    assert read(data.getvalue()).text == (
        "Header: Draft\n\n## Rent\n\nMonthly. [Comment by Ann: Sure?]\n\n"
        "| North | 900 | (merged) |\n| --- | --- | --- |\n| North (merged) |  | a\\|b<br>c |"
    )


def test_a_text_box_and_a_footnote_come_once_and_near_their_place(read):
    box = f"<w:txbxContent>{paragraph(run('m') + run('2', UP))}</w:txbxContent>"
    body = paragraph(
        f'<w:r><mc:AlternateContent><mc:Choice Requires="wps"><w:drawing>{box}</w:drawing>'
        f"</mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback></mc:AlternateContent></w:r>"
    )
    body += paragraph(f'{run("900")}<w:r><w:rPr>{UP}</w:rPr><w:footnoteReference w:id="7"/></w:r>')
    note = f'<w:footnote w:id="7">{paragraph(run("10") + run("3", UP))}</w:footnote>'
    file = docx(body + paragraph("End"), part("footnotes", "w:footnotes", note))
    assert read(file).text == "m^2\n\n900[^1]\n\n[^1]: 10^3\n\nEnd"


def test_rows_in_content_controls_are_read_and_deleted_ones_are_not(read):
    rows = f"<w:sdt><w:sdtContent>{row('c', 'd')}</w:sdtContent></w:sdt>"
    rows = f"{row('a', 'b')}<w:sdt><w:sdtContent>{rows}</w:sdtContent></w:sdt>"
    rows += row("e", "f", settings="<w:trPr><w:del/></w:trPr>")
    assert read(docx(f"<w:tbl>{rows}</w:tbl>")).text == "| a | b |\n| --- | --- |\n| c | d |"


def test_lists_are_numbered_as_word_numbers_them(read):
    def item(text, key, settings=""):
        return paragraph(text, f'<w:numPr><w:numId w:val="{key}"/></w:numPr>{settings}')

    level = '<w:lvl w:ilvl="0"><w:start w:val="3"/><w:numFmt w:val="upperRoman"/></w:lvl>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    lists = f'<w:abstractNum w:abstractNumId="0">{level}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{key}"><w:abstractNumId w:val="0"/>{override}</w:num>'
        for key, override in ((1, ""), (2, ""), (3, restart))
    )
    deleted = item(
        "<w:del><w:r><w:delText>x</w:delText></w:r></w:del>", 1, "<w:rPr><w:del/></w:rPr>"
    )
    body = item("a", 1) + deleted + item("b", 1) + item("c", 2) + item("d", 3)
    text = read(docx(body, part("numbering", "w:numbering", lists))).text
    assert text.split() == ["III.", "a", "IV.", "b", "V.", "c", "I.", "d"]


def test_pages_are_kept_only_if_they_agree_with_the_files_own_count(read):
    body = paragraph(run("one ") + run("two ") + NEW_PAGE + run("three"))
    body += f"<w:tbl>{row('a', 'b')}{row(NEW_PAGE + run('c'), NEW_PAGE + run('d'))}</w:tbl>"
    document = read(docx(body, pages=3))
    assert document.text == (
        "[Page 1]\none two\n\n[Page 2]\nthree\n\n| a | b |\n| --- | --- |\n\n[Page 3]\n| c | d |"
    )
    assert [document.text[start : start + 7] for start in document.pages[1:]] == [
        "[Page 2",
        "[Page 3",
    ]
    stale = read(docx(body, pages=4))
    assert (stale.text, stale.pages) == ("one two three\n\n| a | b |\n| --- | --- |\n| c | d |", ())


def test_a_long_file_reports_its_progress(read, reports):
    text = read(docx("".join(paragraph(f"Line {number}") for number in range(3500)))).text
    assert text.split("\n\n") == [f"Line {number}" for number in range(3500)]
    assert len({done for done, total in reports if 0 < done <= total}) >= 3


def test_word_97_keeps_superscripts_and_marks_deleted_text(read):
    bold, raised, lowered, deleted = b"\x35\x08\1", b"\x48\x2a\1", b"\x48\x2a\2", b"\x00\x08\1"
    runs = (b"10", bold), (b"6", bold + raised), (b" O", b""), (b"2 ", lowered), (b"900", deleted)
    document = read(doc(*runs, (b"750", b"")))
    assert document.text == "10^6 O₂ ~~900~~750"
    assert "text boxes" in document.note
