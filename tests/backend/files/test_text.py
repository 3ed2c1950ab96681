import pytest

from fireside import FiresideError
from fireside.files.text import decode_text

WESTERN = [
    "### Frage für dich:\n%1\n",
    "café",
    "It’s “naïve”: €5\n",
    "Søren på %1",
    "¿Qué año es?",
    "£5",
    "à %1",
    "café…” “É”",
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
        ("こんにちは、今日はお元気ですか。", "shift_jis"),
        ("Hello there, how are you?", "utf-16-le"),
        ("", "utf-8"),
        ("\x1b[31mred\x1b[0m\f", "utf-8"),
        ("GIF89a is a format", "utf-8"),
    ],
)
def test_other_text(text, encoding):
    assert decode_text(text.encode(encoding), "f", 999) == text


def test_binary_and_oversized_data_are_refused(babbler):
    with pytest.raises(FiresideError, match="f holds binary data"):
        decode_text(babbler.read_bytes()[:5000], "f", 9999)
    with pytest.raises(FiresideError, match="limit of 1 kB"):
        decode_text(b"x" * 1001, "f", 1000)


def test_one_stray_byte_does_not_spoil_utf_8():
    assert decode_text("été à ".encode() + b"\xff", "f", 99) == "été à \ufffd"


def test_a_stray_zero_does_not_make_text_utf_16():
    assert decode_text(b"name,city\nAnn,\0Oslo\n", "f", 99) == "name,city\nAnn,Oslo\n"
