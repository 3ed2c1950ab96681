import struct

import pytest

from fireside.values.errors import InputError
from tests.office_files import compound_file, doc, zipped

PLAIN, STRUCK, RAISED, LOWERED = (0, 0), (8, 0), (0, 1), (0, 2)


def xls(font, code):
    """Return a workbook whose only cell holds -5."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    start = record(0x809, struct.pack("<HH12x", 0x600, 5))
    start += record(0x31, struct.pack("<2xH4xH6x", *font))
    start += record(0x41E, struct.pack("<HHB", 164, len(code), 1) + code.encode("utf-16-le"))
    start += record(0xE0, struct.pack("<HH16x", 0, 164))
    start += record(0x85, struct.pack("<I2xBB", len(start) + 17, 1, 0) + b"S") + record(0xA)
    cells = record(0x809, struct.pack("<HH12x", 0x600, 0x10))
    cells += record(0x203, struct.pack("<6xd", -5)) + record(0xA)
    return compound_file({"Workbook": start + cells})


def xlsb(font, code):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + (
            bytes([len(body)]) + body
        )

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def links(**parts):
        office = "http://schemas.openxmlformats.org"
        listed = "".join(
            f'<Relationship Id="{kind}" Target="/{name}" '
            f'Type="{office}/officeDocument/2006/relationships/{kind}"/>'
            for kind, name in parts.items()
        )
        return (
            f'<Relationships xmlns="{office}/package/2006/relationships">{listed}</Relationships>'
        )

    styles = record(44, struct.pack("<H", 164) + wide(code))
    styles += record(43, struct.pack("<2xH2xH", *font)) + record(617, bytes(4))
    styles += record(47, struct.pack("<HH12x", 0, 164)) + record(618)
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": links(officeDocument="xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": links(worksheet="xl/sheet.bin", styles="xl/styles.bin"),
            "xl/workbook.bin": record(156, bytes(8) + wide("worksheet") + wide("S")),
            "xl/styles.bin": styles,
            "xl/sheet.bin": record(0, bytes(25)) + record(5, struct.pack("<8xd", -5)),
        }
    )


@pytest.mark.parametrize("workbook", [xls, xlsb])
@pytest.mark.parametrize("font", [STRUCK, RAISED])
def test_a_binary_workbook_that_could_give_a_wrong_number_is_refused(read, workbook, font):
    with pytest.raises(InputError, match=r"^file has .*raised or struck-out.*Save it as \.xlsx"):
        read(workbook(font, "0"))


@pytest.mark.parametrize("workbook", [xls, xlsb])
@pytest.mark.parametrize("font", [PLAIN, LOWERED])
def test_a_red_number_in_a_binary_workbook_has_its_minus(read, workbook, font):
    assert read(workbook(font, '0.00"€";[Red]0.00"€"')).text == "-5.00€"


def test_powerpoint_97_keeps_raised_and_lowered_text(read):
    def record(kind, body, version=0):
        return struct.pack("<HHI", version, kind, len(body)) + body

    bold, size, position, tab_stops = 0x1, 0x20000, 0x80000, 0x100000
    styles = struct.pack("<IHIH4x", 8, 0, tab_stops, 1)
    styles += struct.pack("<IIH", 2, bold, 1)
    styles += struct.pack("<IIHh", 1, size | position, 18, 30)
    styles += struct.pack("<IIh", 2, position, 0)
    styles += struct.pack("<IIHh", 1, bold | position, 1, -25)
    styles += struct.pack("<II", 2, 0)
    text = record(0xF9F, b"\4\0\0\0") + record(0xFA8, b"106 H2O") + record(0xFA1, styles)
    file = compound_file({"PowerPoint Document": record(0x3EE, text, 0xF)})
    assert read(file).text == "10^6 H₂O"


def test_changes_from_a_fast_save_are_refused(read):
    piece = struct.pack("<I", 0x40000000 | 2048)
    with pytest.raises(InputError, match=r"fast save.*Save it as \.docx"):
        read(doc((b"106", b"")).replace(piece + b"\0\0", piece + b"\xd0\x01"))
