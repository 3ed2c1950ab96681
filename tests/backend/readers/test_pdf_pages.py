import io

import PIL.Image
import pytest

from fireside.readers.images import image_from
from fireside.readers.pdf_pages import parse_pages, read_pages
from fireside.readers.read import attach_file
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, InputError, NoTextError
from tests.pdf_files import Pdf
from tests.pictures import scanned_pdf


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "scan.pdf").write_bytes(scanned_pdf(31))
    return tmp_path / "scan.pdf"


def opened(image):
    return PIL.Image.open(io.BytesIO(image.data))


def test_a_scan_says_how_many_pages_could_be_sent(scan):
    with pytest.raises(NoTextError, match="is a scanned PDF") as caught:
        attach_file(scan, Cancel())
    assert caught.value.pages == 31


def test_the_chosen_pages_become_clean_pictures(scan):
    steps = []
    red, blue = read_pages(scan, Cancel(), steps.append, pages=[1, 3])
    assert (red.name, blue.name) == ("scan.pdf, page 1", "scan.pdf, page 3")
    assert opened(red).getpixel((99, 99)) == pytest.approx((255, 0, 0), abs=3)
    assert opened(blue).getpixel((99, 99)) == pytest.approx((0, 0, 255), abs=3)
    assert image_from(red.data, red.name, Cancel()) == red
    assert [(it.done, it.total) for it in steps] == [(0, 2), (1, 2), (2, 2)]


def test_a_page_of_print_is_sharp_and_on_white(tmp_path):
    pdf = Pdf()
    (tmp_path / "a.pdf").write_bytes(pdf.page(pdf.text("Total", size=40)).data())
    [page] = read_pages(tmp_path / "a.pdf", Cancel())
    assert (page.media_type, page.width, page.height) == ("image/png", 1807, 1205)
    grey = opened(page).convert("L")
    assert (grey.getpixel((0, 0)), grey.getextrema()) == (255, (0, 255))


@pytest.mark.parametrize(
    ("pages", "problem"), [(None, "has 31 pages. At most 30"), ([2, 32], "and no page 32")]
)
def test_too_many_or_missing_pages_are_refused_before_any_is_drawn(scan, pages, problem):
    with pytest.raises(InputError, match=problem):
        read_pages(scan, Cancel(), pytest.fail, pages=pages)


def test_cancelling_stops_between_pages(scan):
    cancel = Cancel()
    with pytest.raises(CancelledError):
        read_pages(scan, cancel, lambda step: step.done and cancel.set(), pages=[1, 2, 3])


def test_pages_are_named_as_in_a_print_dialog():
    assert parse_pages("7, 1 - 3,2–4") == [7, 1, 2, 3, 4]
    for text in ("", "0", "3-1", "1,,2", "one", "1-31", "1-999999"):
        with pytest.raises(InputError, match="pages"):
            parse_pages(text)
