import re
from xml.etree import ElementTree

import pytest

from fireside.chats.chemistry import without_mhchem
from fireside.chats.formulas import draw_formula
from fireside.chats.markdown import parser
from fireside.chats.markdown_html import reply_renderer


def page(text):
    rendered = reply_renderer().render(text, {"message": 0})
    return re.sub(r' (dir|tabindex|class|style)="[^"]*"|\n', "", rendered)


def formulas(text):
    tokens = [each for block in parser().parse(text) for each in (block, *(block.children or ()))]
    return [(each.type, each.content) for each in tokens if each.type.startswith("math")]


def drawn(latex):
    return draw_formula(latex, 17, "#000000", is_display=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- [ ] a\n- [x] b\n- [y] c", "<li>☐ a</li><li>☑ b</li><li>[y] c</li>"),
        ("a[^1] b[^note].", "a<sup>[1]</sup> b<sup>[note]</sup>."),
        ("Use [^abc] or x[^a-z] or x[^ab]+", "Use [^abc] or x[^a-z] or x[^ab]+"),
        ("a[^1]\n[^1]: b", '<a href="#note-0-1">[1]</a></sup></p><ol><li id="note-0-1"><p>b'),
        ("[^a]: b\n\n    c\n[^2]: d\n\ne", '<p>c</p></li></ol><ol><li id="note-0-2"><p>d</p></li>'),
        ("[a[^1]](https://e.invalid)", '<a href="https://e.invalid">a<sup>[1]</sup></a>'),
        ("|a|\n|-|\n|b<br>c<BR />**d**|", "b<br />c<br /><strong>d</strong>"),
        ("|a|\n|-|\n|`<br>` \\<br> <i>|", "<code>&lt;br&gt;</code> &lt;br&gt; &lt;i&gt;"),
        ("a<br>b", "a&lt;br&gt;b"),
        ("**緑茶（りょくちゃ）**は", "<strong>緑茶（りょくちゃ）</strong>は"),  # noqa: RUF001
        ("これは**「重要」**と*「次」*だ", "<strong>「重要」</strong>と<em>「次」</em>だ"),
        ("是**“对”**的~~错。~~了", "<strong>“对”</strong>的<s>错。</s>了"),
        ("**차(tea)**는", "<strong>차(tea)</strong>는"),
        ("**Note:**text", "<strong>Note:</strong>text"),
        ("(a)**2 + (b)**2", "(a)**2 + (b)**2"),
        ("__init__, 2*3*4, __Two words__", "__init__, 2*3*4, <strong>Two words</strong>"),
        ("见https://e.invalid/a。好", '<a href="https://e.invalid/a">https://e.invalid/a</a>。好'),
    ],
)
def test_what_models_write_is_read_as_meant(text, expected):
    assert expected in page(text)


def test_tables_and_code_scroll_and_run_in_their_own_direction():
    rendered = reply_renderer().render("a\n\n|שם|\n|-|\n\n    x\n\n```\ny", {"message": 0})
    assert '<div class="table" dir="auto" tabindex="0"><table>' in rendered
    assert rendered.count('<pre dir="ltr" tabindex="0">') == 2


@pytest.mark.parametrize(
    "name",
    [
        *("align", "align*", "aligned", "alignat", "flalign", "eqnarray", "equation", "gather"),
        *("gathered", "multline*", "split", "cases", "dcases", "pmatrix"),
    ],
)
def test_a_bare_environment_is_a_formula_and_is_drawn(name):
    row = "a = b" if name.startswith(("equation", "gather", "multline")) else "a &= b"
    columns = "{1}" * (name == "alignat")
    latex = (
        f"\\begin{{{name}}}{columns}\n{row} \\label{{x}} \\\\\n- {row} \\tag{{1}}\n\\end{{{name}}}"
    )
    assert formulas(f"So:\n{latex}\nand") == [("math_block", latex)]
    line = latex.replace("\n", " ")
    assert formulas(f"So {line}.") == [("math", line)]
    assert drawn(latex).svg == drawn(latex.replace("\\label{x}", "")).svg


def test_other_environments_stay_text_and_bare_commands_are_formulas():
    assert formulas("\\begin{itemize} a \\end{itemize}") == []
    assert formulas("\\ce{SO4^{2-}} is \\boxed{4}") == [
        ("math", "\\ce{SO4^{2-}}"),
        ("math", "\\boxed{4}"),
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\\ce{2H2 + O2 -> 2H2O}", "2H_2+O_2\\longrightarrow2H_2O"),
        ("\\ce{SO4^2- + Na+ + Cl-(aq)}", "SO_4^2-+Na^++Cl^-(aq)"),
        ("\\ce{^{14}_{6}C}", "^14_6C"),
        ("\\ce{Ca(OH)2 v}", "Ca(OH)_2\\downarrow"),
        ("\\ce{CuSO4.5H2O}", "CuSO_4\\cdot5H_2O"),
        ("\\ce{CH3-C#N}", "CH_3-C\\equivN"),
        ("\\ce{A <=>[\\Delta] B}", "A\\overset\\Delta\\rightleftharpoonsB"),
        ("\\pu{1.2e3 kJ mol-1}", "1.2×10^3kJmol^-1"),
    ],
)
def test_chemistry_is_spelled_out_and_drawn(source, expected):
    assert re.sub(r"\\text|\\[,;]|[{} ]", "", without_mhchem(source)) == expected
    assert drawn(source) is not None


def test_text_that_the_font_lacks_is_left_to_the_systems_fonts():
    svg = ElementTree.fromstring(drawn("\\frac{\\text{a<b 距离}}{\\text{שלום}}_时").svg)
    assert [each.text for each in svg.iterfind("{*}text")] == ["距离", "שלום", "时"]
    assert drawn("\\text{距离距离}").width - drawn("\\text{距离}").width == pytest.approx(34, abs=1)
