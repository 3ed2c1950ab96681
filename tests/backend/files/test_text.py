import pytest

from fireside import FiresideError, Format, Sampling, Template
from fireside.files.text import decode_text
from fireside.readers.read import read_file
from fireside.values.cancel import Cancel

WESTERN = [
    "### Frage für dich:\n%1\n",
    "Name;Stadt;Betrag\nMüller;Köln;120 €\nJürgen;Düsseldorf;80 €\n",
    "It’s a “naïve” plan, and it costs €5 – or so they say.\n",
    "Søren bor på Fyn, og hver søndag går han en tur ved åen.",
    "¿Qué año es? El niño pequeño comió en la estación mañana.",
    "café…” “É”",
    "café",
    "£5",
]


@pytest.mark.parametrize("text", WESTERN)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_western_text_as_people_save_it(text, encoding, line_end):
    assert decode_text(text.replace("\n", line_end).encode(encoding), "f", 999) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как твои дела сегодня?", "cp1251"),
        ("Nazwisko;Ulica\nWiśniewski;Długa\nDąbrowska;Żelazna\n", "cp1250"),
        ("Zażółć gęślą jaźń, powiedział ktoś, kto świetnie mówi po polsku.", "iso8859-2"),
        ("It’s “naïve”: €5\n", "cp1252"),
        ("Привет, как твои дела сегодня?", "iso8859-5"),
        ("Привет, как твои дела сегодня?", "cp866"),
        ("こんにちは、今日はお元気ですか。", "iso2022_jp"),
        ("Καλημέρα, τι κάνεις σήμερα;", "cp1253"),
        ("こんにちは、今日はお元気ですか。", "shift_jis"),
        ("Hello there, how are you?", "utf-16-le"),
        ("", "utf-8"),
        ("\x1b[31mred\x1b[0m\f", "utf-8"),
        ("GIF89a is a format", "utf-8"),
        ("BMW,2020,München\n", "utf-8"),
    ],
)
def test_other_text(text, encoding):
    assert decode_text(text.encode(encoding), "f", 999) == text


def test_a_document_may_be_baltic(tmp_path):
    text = "Šiandien oras yra labai gražus, todėl mes einame į parką pasivaikščioti."
    (tmp_path / "a.txt").write_bytes(text.encode("cp1257"))
    assert read_file(tmp_path / "a.txt", Cancel()).text == text


def test_binary_and_oversized_data_are_refused(babbler):
    with pytest.raises(FiresideError, match="f holds binary data"):
        decode_text(babbler.read_bytes()[:5000], "f", 9999)
    with pytest.raises(FiresideError, match="limit of 1 kB"):
        decode_text(b"x" * 1001, "f", 1000)


def test_a_stray_zero_does_not_make_text_utf_16():
    text = "Imię;Miasto;Kwota\nŁucja;Łódź;120 zł\0\nMichał;Gdańsk;80 zł\n"
    assert decode_text(text.encode(), "f", 99) == text.replace("\0", "")


def test_half_of_a_surrogate_pair_is_replaced_where_text_comes_in():
    half = "a\ud83d"
    assert Template(half, system=half, stop=half) == Template("a?", system="a?", stop="a?")
    assert (Format.choice([half]).choices, Format.regex(half).text) == (("a?",), "a?")
    sampling = Sampling(dry_sequence_breakers=[half], logit_bias={half: 1})
    assert (sampling.dry_sequence_breakers, sampling.logit_bias) == (("a?",), (("a?", 1),))
