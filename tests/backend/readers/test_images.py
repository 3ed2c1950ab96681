import io
import random
import struct

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from PIL import ExifTags, PngImagePlugin

from fireside.readers.images import MAX_IMAGE_BYTES, image_from, is_image, read_image
from fireside.readers.read import attach_file, attach_stream, read_file
from fireside.values.cancel import Cancel
from fireside.values.errors import CancelledError, InputError
from tests import picture_files
from tests.picture_files import DISPLAY_P3, SRGB, heic, png_16, png_chunk, rgb_profile
from tests.pictures import drawing, drawn, jpeg, png, saved

COLOURS = {"R": (255, 0, 0), "G": (0, 255, 0), "B": (0, 0, 255), "W": (255, 255, 255)}
FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
SECRET = b"12 Home Street"


def read(data):
    """Every picture that a test reads must also be clean, so that reading it again keeps it."""
    image = image_from(data, "x", Cancel())
    assert image_from(image.data, "x", Cancel()).data == image.data
    assert opened(image.data).size == (image.width, image.height)
    return image


def opened(data):
    return PIL.Image.open(io.BytesIO(data)).convert("RGB")


def colour(data, at=(2, 2)):
    return pytest.approx(opened(read(data).data).getpixel(at), abs=3)


def quarters():
    picture = drawing("red", (128, 64))
    for name, (left, top) in (("G", (64, 0)), ("B", (0, 32)), ("W", (64, 32))):
        picture.paste(COLOURS[name], (left, top, left + 64, top + 32))
    return picture


def corners(image):
    """Name the colours of the quarters in reading order."""
    picture = opened(image.data)
    seen = (picture.getpixel((x, y)) for y in (8, -8) for x in (8, -8))
    names = {value: name for name, value in COLOURS.items()}
    return "".join(names[tuple(255 * (level > 128) for level in each)] for each in seen)


def exif(orientation=1):
    tags = PIL.Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    tags[ExifTags.Base.ImageDescription] = SECRET.decode()
    return tags.tobytes()


def file_of(kind, **options):
    return heic(**options) if kind == "HEIC" else saved(quarters(), kind, **options)


@pytest.mark.parametrize(
    ("kind", "options", "stored"),
    [
        *((kind, {}, "png") for kind in ("PNG", "GIF", "BMP", "TIFF")),
        *((kind, {}, "jpeg") for kind in ("JPEG", "WEBP", "HEIC", "AVIF")),
        ("WEBP", {"lossless": True}, "png"),
        ("WEBP", {"icc_profile": rgb_profile(SRGB) + b"\0"}, "jpeg"),
        ("TIFF", {"compression": "jpeg"}, "jpeg"),
        ("TIFF", {"compression": "tiff_lzw", "big_tiff": True}, "png"),
    ],
)
def test_a_photo_is_stored_as_a_jpeg_and_a_screenshot_without_loss(kind, options, stored):
    image = read(file_of(kind, **options))
    assert (corners(image), image.media_type, image.note) == ("RGBW", f"image/{stored}", "")
    assert stored == "jpeg" or opened(image.data).tobytes() == quarters().tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_each_orientation_comes_out_upright(kind):
    images = [read(file_of(kind, exif=exif(number))) for number in range(1, 9)]
    assert " ".join(map(corners, images)) == "RGBW GRWB WBGR BWRG RBGW BRWG WGBR GWRB"
    assert [(it.width, it.note) for it in images] == [(128, "")] * 4 + [(64, "")] * 4


def test_a_heic_is_turned_once_though_a_phone_says_so_twice():
    assert corners(read(heic(turns=3, exif=exif(6)))) == "BRWG"
    assert corners(read(heic(is_mirrored=True, exif=exif(2)))) == "GRWB"


def test_damaged_metadata_does_not_cost_the_picture():
    assert corners(read(file_of("JPEG", exif=b"Exif\0\0nonsense", icc_profile=b"no"))) == "RGBW"
    assert corners(read(file_of("PNG", exif=b"nonsense", icc_profile=b"no"))) == "RGBW"
    assert corners(read(file_of("PNG", icc_profile=picture_files.grey_ink_profile()))) == "RGBW"


@pytest.mark.parametrize(
    "data",
    [
        png(seed=1),
        jpeg(seed=1),
        jpeg(seed=1, progressive=True, restart_marker_blocks=1),
        jpeg(seed=1, keep_rgb=True),
        *(saved(drawing(seed=1).convert(mode)) for mode in "1LP"),
        saved(drawing(seed=1).convert("L"), "JPEG"),
    ],
    ids=range(8),
)
def test_a_clean_file_comes_back_byte_for_byte(data):
    assert read(data).data == data


def test_metadata_is_cut_out_without_encoding_anew():
    common = {"seed": 1, "exif": exif(), "icc_profile": rgb_profile(SRGB)}
    photo = jpeg(**common, comment=SECRET, xmp=SECRET)
    # A thumbnail of 5 by 1 pixels in the JFIF header, and a second picture after the end.
    photo = photo[:4] + b"\0\x1f" + photo[6:18] + b"\5\1" + SECRET + b"!" + photo[20:] + jpeg()
    assert read(photo).data == jpeg(seed=1)

    texts = PngImagePlugin.PngInfo()
    texts.add_text("Place", SECRET, zip=True)
    texts.add(b"gAMA", (45455).to_bytes(4))
    texts.add(b"prVt", SECRET, after_idat=True)
    assert read(png(**common, pnginfo=texts, dpi=(144, 144)) + SECRET).data == png(seed=1)


@pytest.mark.parametrize("kind", FORMATS)
def test_no_metadata_survives_encoding_anew(kind):
    metadata = {"exif": exif(6), "comment": SECRET, "xmp": SECRET}
    data = file_of(kind, **metadata, icc_profile=rgb_profile(DISPLAY_P3)) + SECRET
    clean = read(data).data
    assert SECRET not in clean
    assert [it for it in PIL.Image.open(io.BytesIO(clean)).info if "jfif" not in it] == []


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "AVIF"])
def test_display_p3_becomes_srgb(kind):
    red = drawing((234, 51, 35))  # The red of sRGB, in Display P3.
    data = saved(red, kind, icc_profile=rgb_profile(DISPLAY_P3))
    assert opened(read(data).data).getpixel((2, 2)) == pytest.approx((255, 0, 0), abs=12)


def test_a_heic_is_converted_by_its_profile():
    assert corners(read(heic(profile=rgb_profile(SRGB[::-1])))) == "BGRW"


def test_grey_is_converted_by_its_profile_or_its_gamma():
    linear = picture_files.linear_grey_profile()
    for mode in ("L", "LA"):
        data = saved(drawing("#808080").convert(mode), icc_profile=linear)
        assert colour(data) == (188, 188, 188)
    assert colour(png_16([0x8000], png_chunk(b"gAMA", (100_000).to_bytes(4)))) == (187, 187, 187)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_is_not_inverted_and_follows_its_profile(kind):
    cyan = PIL.Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert colour(saved(cyan, kind)) == (0, 255, 255)
    assert colour(saved(cyan, kind, icc_profile=picture_files.grey_ink_profile())) == (119,) * 3


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (png_16([0x4000]), (64, 64, 64)),
        (png_16([0x4000, 0xFFFF]), (64, 64, 64)),
        (png_16([0x4000, 0x8000, 0xC000]), (64, 128, 192)),
        (png_16([0, 0, 0xFFFF, 0x8000]), (127, 127, 255)),
        (png_16([0x4000], png_chunk(b"tRNS", b"\x40\0")), (255, 255, 255)),
        (png_16([0x4000], png_chunk(b"tRNS", b"\0\x40")), (64, 64, 64)),
        (saved(PIL.Image.new("I;16B", (8, 8), 0x4000), "TIFF"), (64, 64, 64)),
        (saved(PIL.Image.new("1", (8, 8), 1), "TIFF", compression="group4"), (255, 255, 255)),
        (saved(drawing("tan").convert("LAB"), "TIFF"), (210, 180, 140)),
    ],
    ids=range(9),
)
def test_any_depth_becomes_8_bits(data, expected):
    assert colour(data) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.float32([0.25, 0.5, np.nan, np.inf]), [64, 128, 0, 255]),
        (np.float32([-100, 0, 300]), [0, 64, 255]),
        (np.int32([0, 25_000, 100_000]), [0, 64, 255]),
    ],
)
def test_measurements_are_spread_from_black_to_white(values, expected):
    image = read(saved(PIL.Image.fromarray(values[None]), "TIFF"))
    assert list(opened(image.data).getchannel(0).tobytes()) == expected


@pytest.mark.parametrize(
    ("inks", "background"),
    [(["black"], 255), (["red"], 255), (["white"], 0), (["#ddd"], 0), (["white", "black"], 128)],
)
@pytest.mark.parametrize("form", ["RGBA", "LA", "palette", "GIF", "WEBP"])
def test_text_on_a_transparent_background_stays_visible(inks, background, form):
    picture = PIL.Image.new("RGBA", (120, 80))
    for line, ink in enumerate(inks):
        PIL.ImageDraw.Draw(picture).text((8, 8 + line * 30), "Total 42", ink, font_size=24)
    if form in ("GIF", "WEBP"):
        data = saved(picture, form)
    else:
        data = saved(picture.quantize() if form == "palette" else picture.convert(form))
    assert colour(data) == (background,) * 3
    darkest, lightest = opened(read(data).data).convert("L").getextrema()
    assert lightest - darkest > 150


def test_a_white_shape_with_a_dark_outline_gets_white_around_it():
    picture = PIL.Image.new("RGBA", (64, 64))
    PIL.ImageDraw.Draw(picture).ellipse((8, 8, 56, 56), "white", "black", 3)
    assert colour(saved(picture)) == (255, 255, 255)


def test_one_colour_may_be_the_transparent_one():
    assert corners(read(file_of("PNG", transparency=COLOURS["R"]))) == "WGBW"


@pytest.mark.parametrize(
    ("kind", "note"),
    [
        *((kind, "Only the first frame of x is used.") for kind in ("GIF", "PNG", "WEBP")),
        ("TIFF", "Only the first page of x is used."),
        ("MPO", ""),
    ],
)
def test_only_the_first_of_several_pictures_is_kept(kind, note):
    image = read(file_of(kind, save_all=True, append_images=[drawing("blue", (128, 64))]))
    assert (corners(image), image.note, read(image.data).note) == ("RGBW", note, "")


def test_the_preview_in_a_raw_photo_is_not_passed_off_as_the_photo():
    data = file_of("TIFF", tiffinfo={ExifTags.Base.NewSubfileType: 1})
    assert read(data).note.startswith("Only the preview in x is used.")


def test_a_phones_largest_photo_is_reduced_with_a_note():
    image = read(saved(PIL.Image.new("L", (8064, 6048)), "JPEG", exif=exif(6)))
    assert image.note == "x was reduced to 3,024 × 4,032 pixels."


def test_a_long_screenshot_keeps_its_size_while_it_can_be_painted():
    assert read(png(size=(20, 30_000))).height == 30_000
    image = read(saved(PIL.Image.new("P", (20, 60_000))))
    assert (image.width, image.height) == (10, 30_000)


def test_a_photo_that_came_as_a_large_lossless_file_is_stored_as_a_jpeg():
    noise = PIL.Image.frombytes("RGB", (2000, 1700), random.Random(1).randbytes(10_200_000))
    assert read(saved(noise, compress_level=0)).media_type == "image/jpeg"


@pytest.mark.parametrize("kind", [*FORMATS, "HEIC"])
def test_a_file_that_is_cut_short_is_refused_by_name(kind):
    data = file_of(kind)
    for length in (32, len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(InputError, match=r"^x is a damaged or incomplete picture"):
            read(data[:length])


@pytest.mark.parametrize("kind", [*FORMATS, "HEIC"])
def test_a_file_with_wrong_bytes_is_refused_or_comes_out_clean(kind):
    chance, refusals = random.Random(kind), []
    for _ in range(25):
        data = bytearray(file_of(kind))
        data[chance.randrange(min(len(data), 700))] ^= 1 << chance.randrange(8)
        try:
            read(bytes(data))
        except InputError as error:
            refusals.append(str(error))
    assert [it for it in refusals if not it.startswith("x is ")] == []


def test_a_png_must_hold_just_the_rows_that_it_states():
    def stating(rows):
        return png()[:8] + png_chunk(b"IHDR", struct.pack(">2I2B3x", 64, rows, 8, 2)) + png()[33:]

    with pytest.raises(InputError, match="damaged or incomplete"):
        read(stating(49))
    assert read(stating(47)).data != stating(47)


def test_too_many_pixels_are_refused_by_the_header_alone():
    photo = jpeg()
    at = photo.index(b"\xff\xc0") + 5
    for data in (
        png_16([0], size=(12_000, 10_001)),
        photo[:at] + struct.pack(">2H", 60_000, 60_000) + photo[at + 4 :],
        heic(size=(12_000, 12_000)),
    ):
        with pytest.raises(InputError, match=r"^x is over the limit of 120 megapixels"):
            read(data)


@pytest.mark.parametrize(
    ("data", "length", "problem"),
    [
        (png(), MAX_IMAGE_BYTES + 1, "a.png is over the limit of 100 MB"),
        (b"", 0, "a.png is empty"),
        (b"<html>Log in", 12, "a.png is not a PNG, JPEG"),
    ],
    ids=range(3),
)
def test_a_file_that_is_no_picture_or_too_large_is_refused(tmp_path, data, length, problem):
    with (tmp_path / "a.png").open("wb") as file:
        file.write(data)
        file.truncate(length)
    with pytest.raises(InputError, match=problem):
        read_image(tmp_path / "a.png", Cancel())


def test_an_attachment_is_told_by_its_content(tmp_path):
    (tmp_path / "a.txt").write_bytes(png())
    (tmp_path / "b.png").write_text("Words")
    assert attach_file(tmp_path / "a.txt", Cancel()) == drawn(name="a.txt")
    assert attach_stream(io.BytesIO(png()), "input", Cancel()) == drawn(name="input")
    text = attach_file(tmp_path / "b.png", Cancel())
    assert (text.text, text.note) == ("Words", "b.png is no picture, and was read as text.")
    with pytest.raises(InputError, match=r"c\.png is empty"):
        attach_stream(io.BytesIO(), "c.png", Cancel())
    with pytest.raises(InputError, match=r"a\.txt is a picture, and holds no text"):
        read_file(tmp_path / "a.txt", Cancel())


@pytest.mark.parametrize(
    "head", [b"BMW sales by month, in thousands", b"GIF89a is a format", b"\0\0\0\x18ftypmp42"]
)
def test_other_files_that_begin_alike_are_not_pictures(head):
    assert not is_image(head)


def test_a_cancelled_reading_does_not_start():
    (cancel := Cancel()).set()
    with pytest.raises(CancelledError):
        image_from(png(), "x", cancel)
