import io
import random
import zipfile
from contextlib import closing

import pytest

from fireside import Cancel
from fireside.readers.read import FileReader
from fireside.values.errors import InputError
from tests import office_files as files

LOCKED_ODF = (
    '<manifest xmlns="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0">'
    '<encryption-data checksum="0"/></manifest>'
)
LOCKED_BOOK = {"META-INF/encryption.xml": '<a><CipherReference URI="b/c%200.xhtml"/></a>'}


def parts_of(file):
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_helper_reads_every_format(tmp_path):
    with closing(FileReader()) as reader:
        for name, content in files.one_of_each().items():
            (tmp_path / name).write_bytes(content)
            text = reader.read(tmp_path / name, Cancel()).text
            assert text.removeprefix("[Slide 1]\n") == name[2:].upper()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (files.compound_file({"ENCRYPTEDPACKAGE": b""}), "locked with a password"),
        (files.open_document("text", "<", manifest=LOCKED_ODF), "locked with a password"),
        (files.epub("?", others=LOCKED_BOOK), "DRM"),
        (files.docx(files.paragraph("a"))[:-30], "is damaged"),
        (files.docx("<w:p>"), "is damaged"),
        (files.pptx(files.slide(files.shape("a")), files.slide("<")), "is damaged"),
        (
            files.xlsx(files.sheet("<row><c><v>1</v></c></row>"), files.sheet("<row><c")),
            "is damaged",
        ),
        (rb"{\rtf1 {\b 90", "is damaged"),
        (files.compound_file({"Mail": b""}), "no Word, Excel or PowerPoint file"),
        (files.xlsx(files.sheet("<c><v>1</v></c>" * 500_001)), "limit of 500,000 cells.*CSV"),
        (files.zipped({"a.txt": "a"}), "zip archive, not a document"),
        (files.zipped({"mimetype": "image/openraster"}), "cannot be read"),
        (files.docx(files.paragraph(" ")), "holds no text"),
        (files.epub('<img src="a.png"/>', others={"b/a.png": b""}), "only pictures"),
        (files.pptx(files.slide("")), "holds no text"),
    ],
    ids=range(15),
)
def test_what_cannot_be_read_says_why(read, content, message):
    with pytest.raises(InputError, match=f"^file .*{message}"):
        read(content)


def test_a_damaged_notebook_says_so(read):
    with pytest.raises(InputError, match="is a damaged notebook"):
        read(b'{"cells": [', "a.ipynb")


def test_a_zip_bomb_is_refused_but_large_pictures_are_not(read):
    parts = parts_of(files.docx(files.paragraph("a")))
    assert read(files.zipped(parts | {"word/media/a.png": bytes(51_000_000)})).text == "a"
    with pytest.raises(InputError, match="unpacks to over the limit of 50"):
        read(files.zipped(parts | {"word/a.xml": bytes(51_000_000)}))


def test_a_document_cannot_include_another_file(read, tmp_path):
    (tmp_path / "other").write_text("private")
    start = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "other").as_uri()}">]>'.encode()
    for file in (
        files.docx(files.paragraph("a &e;")),
        files.open_document("text", "<text:p>a &e;</text:p>"),
        files.epub("<p>a &e;</p>"),
    ):
        parts = {name: start + it if b"&e;" in it else it for name, it in parts_of(file).items()}
        text = read(files.zipped(parts)).text
        assert "a" in text.split()
        assert "private" not in text


@pytest.mark.parametrize("suffix", ["docx", "xlsx", "pptx", "odt", "epub"])
def test_a_spoilt_part_is_read_or_refused_by_name(read, suffix):
    parts, chance = parts_of(files.one_of_each()[f"a.{suffix}"]), random.Random(0)
    for _ in range(60):
        name = chance.choice(list(parts))
        cut = chance.randrange(len(parts[name]))
        spoilt = parts[name][:cut] + parts[name][cut + chance.choice([1, 5, 10_000]) :]
        try:
            outcome = read(files.zipped(parts | {name: spoilt})).name
        except InputError as error:
            outcome = str(error)
        assert outcome.startswith("file")
