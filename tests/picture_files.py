"""What Pillow cannot write: HEIC files, colour profiles, and PNG files of 16 bits."""

import itertools
import struct
import zlib

# A drawing of four quarters, 128 by 64, as x265 encodes it: its parameter sets, and its one frame.
_PARAMETERS = bytes.fromhex(
    "0103700000009000000000001ef000fcfdf8f800000f03600001001840010c01ffff037000000300900000030000"
    "03001eba0240610001002b42010103700000030090000003000003001ea010204165ba924a6b9b80868302000003"
    "003200000300021062000100074401c172b02240"
)
_FRAME = bytes.fromhex(
    "000000ab2801af0ee0d1660180e4ebfe015affffc05a390fec5f481b5bc93ff9d55769fedd3a7fffd68626411bec"
    "ec4707b1ae262acda5745f44f7a1bd9ee9ad89660d1c93dfbe72b2ada345ec5298cacd529cd24a2b9477f98389a4"
    "fa60862b159da47fec1d3dc29d83e7fd37f4d36945fdd82b71d8930c65b2177c3fd0265c9c4b0566394e4f345828"
    "559f183a3fecfd0fffc913c5ffd360b372eea93fba57ca4fd25c4a1fba7c75509fe8fe9780"
)
_D50 = (0.9642, 1, 0.8249)
_SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
DISPLAY_P3 = ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841))
SRGB = ((0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141))


def heic(*, turns=0, is_mirrored=False, profile=b"", exif=b"Exif\0\0", size=(128, 64)):
    """Red and green above blue and white, then turned to the left and mirrored left to right."""
    properties = [
        _box(b"hvcC", _PARAMETERS),
        _box(b"ispe", struct.pack(">3I", 0, *size)),
        *[_box(b"colr", b"prof", profile)] * bool(profile),
        _box(b"irot", bytes([turns])),
        *[_box(b"imir", b"\1")] * is_mirrored,
    ]
    essential = bytes(0x81 + index for index in range(len(properties)))
    exif = struct.pack(">I", 6) + exif
    kind = _box(b"ftyp", b"heic\0\0\0\0mif1heic")
    start = len(kind) + 8
    places = ((1, start, len(_FRAME)), (2, start + len(_FRAME), len(exif)))
    items = (struct.pack(">BxxxH2x4sx", 2, *it) for it in ((1, b"hvc1"), (2, b"Exif")))
    meta = _box(
        b"meta",
        bytes(4),
        _box(b"hdlr", bytes(8), b"pict", bytes(13)),
        _box(b"pitm", bytes(4), b"\0\1"),
        _box(b"iinf", bytes(4), b"\0\2", *(_box(b"infe", each) for each in items)),
        _box(b"iref", bytes(4), _box(b"cdsc", struct.pack(">3H", 2, 1, 1))),
        _box(
            b"iloc",
            b"\0\0\0\0\x44\0\0\2",
            *(struct.pack(">3H2I", item, 0, 1, *extent) for item, *extent in places),
        ),
        _box(
            b"iprp",
            _box(b"ipco", *properties),
            _box(b"ipma", struct.pack(">2IHB", 0, 1, 1, len(properties)), essential),
        ),
    )
    return kind + _box(b"mdat", _FRAME, exif) + meta


def rgb_profile(primaries):
    curve = b"para" + struct.pack(">4xH2x", 3) + _fixed(_SRGB_CURVE)
    tags = {f"{it}XYZ": _xyz(each) for it, each in zip("rgb", primaries, strict=True)}
    return _profile(b"mntrRGB XYZ ", tags | {f"{it}TRC": curve for it in "rgb"})


def linear_grey_profile():
    return _profile(b"mntrGRAYXYZ ", {"kTRC": b"curv" + bytes(8)})


def grey_ink_profile():
    """A CMYK profile in which cyan, magenta and yellow all print the same middle grey."""
    inks = itertools.product((0, 1), repeat=4)
    table = ((0 if black else 128 if any(others) else 255, 128, 128) for *others, black in inks)
    start = b"mft1" + bytes((0, 0, 0, 0, 4, 3, 2, 0)) + _fixed((1, 0, 0, 0, 1, 0, 0, 0, 1))
    straight = bytes(range(256))
    lookup = start + straight * 4 + bytes(itertools.chain(*table)) + straight * 3
    return _profile(b"scnrCMYKLab ", {"A2B0": lookup})


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def png_16(channels, *chunks, size=(8, 8), rows=8):
    """One colour, of 1 to 4 channels. With a larger `size` than `rows`, the data is cut short."""
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[len(channels)]
    row = b"\0" + struct.pack(f">{len(channels)}H", *channels) * size[0]
    return b"".join(
        (
            b"\x89PNG\r\n\x1a\n",
            png_chunk(b"IHDR", struct.pack(">2I2B3x", *size, 16, colour_type)),
            *chunks,
            png_chunk(b"IDAT", zlib.compress(row * rows)),
            png_chunk(b"IEND", b""),
        )
    )


def _box(kind, *contents):
    content = b"".join(contents)
    return struct.pack(">I", len(content) + 8) + kind + content


def _fixed(numbers):
    return b"".join(struct.pack(">i", round(each * 65536)) for each in numbers)


def _xyz(colour):
    return b"XYZ " + bytes(4) + _fixed(colour)


def _profile(spaces, tags):
    tags = tags | {"wtpt": _xyz(_D50)}
    table, contents, start = b"", b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table += struct.pack(">4s2I", name.encode(), start + len(contents), len(content))
        contents += content
    header = struct.pack(">I4xB3x12s12x4s28x", start + len(contents), 2, spaces, b"acsp")
    return (header + _fixed(_D50)).ljust(128, b"\0") + len(tags).to_bytes(4) + table + contents
