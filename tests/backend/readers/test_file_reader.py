import codecs
import io
import os

import psutil
import pytest

from fireside import Cancel, CancelledError, FiresideError
from fireside.readers.read import ENCODINGS, FileReader
from tests.pdf_files import Pdf

POLISH = "Nazwisko;Ulica\nWiśniewski;Długa\nDąbrowska;Żelazna\n"


@pytest.fixture
def reader(cleanup):
    reader = FileReader()
    cleanup.callback(reader.close)
    return reader


def book(pages):
    pdf = Pdf()
    for _ in range(pages):
        pdf.page(pdf.lines(*["A line of the book, which has many like it."] * 25))
    return pdf.data()


def test_small_text_needs_no_process_and_other_files_share_one(reader, tmp_path):
    def started():
        return set(psutil.Process().children()) - before

    before = set(psutil.Process().children())
    (tmp_path / "a.txt").write_text("one")
    (tmp_path / "bad.pdf").write_bytes(b"%PDF-1.4")
    (tmp_path / "a.pdf").write_bytes(book(1))
    assert (reader.read(tmp_path / "a.txt", Cancel()).text, started()) == ("one", set())
    with pytest.raises(FiresideError, match="damaged"):
        reader.read(tmp_path / "bad.pdf", Cancel())
    first = started()
    assert reader.read(tmp_path / "a.pdf", Cancel()).path == str(tmp_path / "a.pdf")
    assert (len(first), started()) == (1, first)


def test_a_long_book_reports_its_pages_and_can_be_cancelled(reader):
    cancel, seen = Cancel(), []

    def stop(progress):
        seen.append((progress.stage, progress.total))
        cancel.set()

    with pytest.raises(CancelledError):
        reader.read_stream(io.BytesIO(book(1000)), "a.pdf", cancel, stop)
    assert seen == [("extract", 1000)]


@pytest.mark.parametrize("times", [1, 30_000])
def test_a_guessed_encoding_is_told_and_can_be_corrected(reader, tmp_path, times):
    path = tmp_path / "a.csv"
    path.write_bytes(POLISH.encode("cp1250") * times)
    guessed = reader.read(path, Cancel())
    assert (guessed.text == POLISH * times, guessed.encoding) == (True, "cp1250")
    assert "read as Central European (Windows-1250)" in guessed.note
    chosen = reader.read(path, Cancel(), encoding="cp1252")
    assert (chosen.text[15:25], chosen.encoding, chosen.note) == ("Wiœniewski", "cp1252", "")
    with pytest.raises(FiresideError, match="encoding “klingon”"):
        reader.read(path, Cancel(), encoding="klingon")


def test_encodings_go_by_the_names_that_documents_hold():
    assert [codecs.lookup(name).name for name in ENCODINGS] == list(ENCODINGS)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/fd")
def test_a_descriptor_of_a_deleted_file(reader, tmp_path):
    (tmp_path / "a").write_bytes(book(1))
    with (tmp_path / "a").open("rb") as file:
        (tmp_path / "a").unlink()
        document = reader.read(tmp_path / f"/dev/fd/{file.fileno()}", Cancel())
    assert (document.text[:15], document.path) == ("[Page 1]\nA line", "")
