import pytest

from fireside import Cancel, FiresideError
from fireside.readers.read import read_file
from tests.documents import pdf


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return read_file(tmp_path / name, Cancel())

    return write_and_read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_csv(read, encoding):
    assert (
        read('Name;Größe\r\n"A; B";1,5 €\r\n'.encode(encoding)).text == 'Name;Größe\n"A; B";1,5 €\n'
    )


def test_a_pdf_is_known_by_its_content_and_pages_without_text_are_named(read):
    attachment = read(pdf("Café one", "", "three"), "download")
    assert attachment.text == "[Page 1]\nCafé one\n\n[Page 2]\n\n[Page 3]\nthree"
    assert "no text on page 2" in attachment.note
    assert read(pdf("one")).note == ""


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.XLSX"])
def test_a_download_that_never_began_is_damaged(read, name):
    with pytest.raises(FiresideError, match="damaged"):
        read(bytes(5000), name)


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.xls"])
def test_a_web_page_that_came_in_place_of_a_file_is_read_as_one(read, name):
    assert read(b"<!DOCTYPE html><p>Please <b>log in</b>", name).text == "Please log in"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pdf("", ""), "scanned PDF"),
        (pdf("one")[:60], "damaged PDF"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is a picture"),
        (b" \n", "holds no text"),
        (b"x" * 100_000_001, "limit of 100 MB"),
    ],
    ids=range(5),
)
def test_what_cannot_be_attached_says_what_it_is(read, content, message):
    with pytest.raises(FiresideError, match=f"file .*{message}"):
        read(content)
