import json

import pytest

from tests.office_files import epub


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("10<sup>6</sup> H<sub>2</sub>O <del>900</del>750", "10^6 H₂O ~~900~~750"),
        ("<style>p .a { vertical-align: super }</style><p>10<span class=a>6</span>", "10^6"),
        ('x<span style="vertical-align:sub">i</span> 9<sup><a href=#n>[2]</a></sup>', "x_i 9[2]"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "$1/2$"),
        ("<div>1</div><div>2</div><dl><dt>3<dd>4</dl>", "1\n\n2\n\n3\n\n4"),
        ("1<script>2</script><b hidden>3</b><i style='display:none'>4</i><!-- 5 -->", "1"),
        ("<title>Tea</title><h2>Green</h2><o:p>A &amp; B&nbsp;C", "# Tea\n\n## Green\n\nA & B C"),
        ("<ol start=4><li>a</li><ul><li>b</ul><li value=9>c</ol>", "4. a\n  - b\n\n9. c"),
        (
            "<table><tr><td rowspan=2>a<td>1<tr><td>2</table>",
            "| a | 1 |\n| --- | --- |\n| a (merged) | 2 |",
        ),
        (
            "<table><tr><td>a<td><table><tr><td>1<td>2</table></table>",
            "a\n\n| 1 | 2 |\n| --- | --- |",
        ),
        ("<pre>if a:<br>  b</pre>", "```\nif a:\n  b\n```"),
        ("Sum<input value=9><input type=checkbox checked>", "Sum [9] [x]"),
        ("<select><option>1<option selected>2</select>", "[2]"),
        ("<img src=a.png alt=Map>", "[Picture: Map]"),
        ("<font>1 " * 400, " ".join("1" * 400)),
    ],
    ids=range(15),
)
def test_html_reads_as_a_browser_shows_it(read, source, text):
    assert read(source.encode(), "page.html").text == text


def test_a_page_is_decoded_as_it_states_or_as_the_user_says(read):
    stated = read("<meta charset=windows-1250><p>Łódź".encode("cp1250"), "page.htm")
    assert (stated.text, stated.encoding) == ("Łódź", "")
    chosen = read("<p>Łódź".encode("cp1250"), "page.htm", "cp1250")
    assert (chosen.text, chosen.encoding) == ("Łódź", "cp1250")


def test_html_is_source_code_under_another_suffix_but_not_under_excels(read):
    source = b"<html><p>a</p></html>"
    assert (read(source, "a.vue").text, read(source, "a.xls").text) == (source.decode(), "a")


def test_a_books_chapters_come_in_order_with_its_styles(read):
    chapters = '<h1>One</h1><p><a id="x"/>10<span class="up">6</span></p>', "<p>Two&nbsp;<br>é"
    book = epub(*chapters, others={"b/book.css": ".up { vertical-align: super }"})
    assert read(book).text == "# One\n\n10^6\n\nTwo \né"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"10{\super 6} H\sub 2\nosupersub O x\up6 n\plain  y", "10^6 H₂O x^n y"),
        (r"{\strike 900}{\deleted 800}{\v 0}750", "~~900~~750"),
        (r"10\_20 caf\'e9 x{\super\u945?}", "10-20 café x^\u03b1"),
        (r"5 {\f1 m}g {\f1\'b1}1", "5 μg ±1"),
        (
            r"9{\v{\*\atnauthor Ann}\chatn{\*\annotation Net\par sum?}}",
            "9 [Comment by Ann: Net sum?]",
        ),
        (
            r"{\header Draft}9{\super\chftn{\footnote\pard\plain Net.}}",
            "Draft\n\n9[^1]\n\n[^1]: Net.",
        ),
        (
            r"{\listtext IV.\tab}\ls1 a\par\pard{\listtext 2.\tab}\ls2\outlinelevel0 b\par",
            "IV. a\n\n# 2. b",
        ),
        (r"a{\*\blob\bin3 }}{}b", "ab"),
    ],
    ids=range(8),
)
def test_rtf_reads_as_a_word_processor_shows_it(read, source, text):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\froman\fcharset2{\*\panose 05}Symbol;}}"
    assert read(rf"{{\rtf1\ansi{fonts}{source}}}".encode()).text == text


def test_a_notebook_gives_its_cells_and_the_text_of_their_outputs(read):
    outputs = [
        {"text": ["10%\r", "\x1b[1m100%\x1b[0m\n"]},
        {"data": {"text/plain": "6", "application/json": float("nan"), "image/png": "AAAA"}},
        {"ename": "KeyError", "evalue": "'a'", "traceback": ["long"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Sums\n", "![](data:image/png;base64,AAAA)"]},
        {"cell_type": "code", "source": "f('```')", "outputs": outputs},
    ]
    notebook = {"cells": cells, "metadata": {"language_info": {"name": "python"}}}
    document = read(json.dumps(notebook).encode(), "a.ipynb")
    assert document.text == (
        "# Sums\n![]()\n\n````python\nf('```')\n````\n\nOutput:\n```\n100%\n```\n\n"
        "Output:\n```\n6\n```\n\nOutput:\n```\nKeyError: 'a'\n```"
    )
    assert "pictures" in document.note
