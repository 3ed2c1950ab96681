from tests.office_files import open_document

STYLES = "".join(
    f'<style:style style:name="{name}" style:family="{family}" {rest}</style:style>'
    for name, family, rest in (
        ("Up", "text", '><style:text-properties style:text-position="33% 58%"/>'),
        ("Power", "text", 'style:parent-style-name="Up">'),
        ("Down", "text", '><style:text-properties style:text-position="sub 58%"/>'),
        ("Level", "text", '><style:text-properties style:text-position="0% 100%"/>'),
        ("Old", "text", '><style:text-properties style:text-line-through-style="solid"/>'),
        ("Cut", "text", '><style:text-properties style:text-line-through-type="single"/>'),
        ("Next", "paragraph", '><style:paragraph-properties fo:break-before="page"/>'),
    )
)
COMMENT = (
    '<office:annotation xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:creator>Ann</dc:creator>'
    "<dc:date>2026-03-15</dc:date><text:p>Net<text:s/>sum?</text:p></office:annotation>"
)


def span(style, text):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


def test_text_with_scripts_changes_comments_shapes_and_pages(read):
    body = (
        "<text:tracked-changes><text:deletion><text:p>800</text:p></text:deletion>"
        '</text:tracked-changes><text:h text:outline-level="2">Cells</text:h>'
        f"<text:p>10{span('Power', 6)} CO{span('Down', 2)} {span('Old', 900)}{span('Level', 750)}"
        f"{COMMENT} in <text:soft-page-break/>all</text:p>"
        '<text:p text:style-name="Next">1<draw:custom-shape><text:p>2</text:p></draw:custom-shape>'
        "</text:p><draw:frame><draw:text-box><text:p>3</text:p></draw:text-box></draw:frame>"
    )
    assert read(open_document("text", body, STYLES, pages=3)).text == (
        "[Page 1]\n## Cells\n\n10^6 CO₂ ~~900~~750 [Comment by Ann: Net sum?] in\n\n"
        "[Page 2]\nall\n\n[Page 3]\n1\n\n2\n\n3"
    )


def test_a_sheet_reads_as_it_is_shown(read):
    body = (
        '<table:table><table:table-row><table:table-cell office:value-type="percentage" '
        f'office:value="-0.07">{COMMENT}<text:p>7%</text:p></table:table-cell>'
        "</table:table-row></table:table>"
    )
    assert read(open_document("spreadsheet", body)).text == "-7%\n[Comment by Ann: Net sum?]"


def test_what_is_struck_out_in_a_sheet_is_marked(read):
    body = (
        '<table:table><table:table-column table:number-columns-repeated="2"/>'
        '<table:table-column table:default-cell-style-name="Old"/><table:table-row>'
        f"<table:table-cell><text:p>{span('Cut', 900)}750</text:p></table:table-cell>"
        '<table:table-cell table:style-name="Old"><text:p>1</text:p></table:table-cell>'
        "<table:table-cell><text:p>2</text:p></table:table-cell></table:table-row></table:table>"
    )
    text = read(open_document("spreadsheet", body, STYLES)).text
    assert text.startswith("| ~~900~~750 | ~~1~~ | ~~2~~ |")


def test_slides_keep_their_numbers_and_notes(read):
    def frame(role, text):
        box = f"<draw:text-box><text:p>{text}</text:p></draw:text-box>"
        return f'<draw:frame presentation:class="{role}">{box}</draw:frame>'

    notes = f"<presentation:notes>{frame('notes', 'Smile')}</presentation:notes>"
    body = f"<draw:page/><draw:page>{frame('title', 'Cells')}{COMMENT}{notes}</draw:page>"
    assert read(open_document("presentation", body)).text == (
        "[Slide 1]\n\n[Slide 2]\n## Cells\n\n[Comment by Ann: Net sum?]\n\n> Speaker notes: Smile"
    )
