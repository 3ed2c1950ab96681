"""Preparing Excel's binary files for anydoc. The records are those of [MS-XLS] and [MS-XLSB].

anydoc tells nothing of a cell's fonts, so a workbook that has a raised or struck one is refused.
"""

import io
import struct
from collections.abc import Iterator

import olefile

from fireside.readers.sandboxed.rich_text.number_formats import with_minus
from fireside.readers.sandboxed.rich_text.package import Package
from fireside.readers.sandboxed.rich_text.prepared import Prepared, RefusedError

_XLS_END, _XLS_PASSWORD, _XLS_FONT, _XLS_FORMAT = 0x0A, 0x2F, 0x31, 0x41E
_XLSB_FONT, _XLSB_FORMAT = 43, 44
_STRUCK, _RAISED = 0x8, 1
_LEFT_OUT = ("comments", "hidden cells")


def prepare_xls(data: bytes) -> Prepared:
    file = io.BytesIO(data)
    with olefile.OleFileIO(file, write_mode=True) as streams:
        is_excel_95 = not streams.exists("Workbook")
        name = "Book" if is_excel_95 else "Workbook"
        original = streams.openstream(name).read()
        records = memoryview(bytearray(original))
        for kind, body in _xls_records(records):
            if kind == _XLS_FONT:
                _check_font(*struct.unpack_from("<2xH4xH", body))
            elif kind == _XLS_FORMAT and is_excel_95:
                _add_minus(body[3:], "latin-1")
            elif kind == _XLS_FORMAT:
                _add_minus(body[5:], "utf-16-le" if body[4] else "latin-1")
        if records != original:
            streams.write_stream(name, bytes(records))
    return Prepared(file.getvalue(), left_out=_LEFT_OUT)


def prepare_xlsb(package: Package) -> Prepared:
    for part in package.related(package.main_part(), "styles").values():
        records = memoryview(bytearray(package.parts[part]))
        for kind, body in _xlsb_records(records):
            if kind == _XLSB_FONT:
                _check_font(*struct.unpack_from("<2xH2xH", body))
            elif kind == _XLSB_FORMAT:
                _add_minus(body[6:], "utf-16-le")
        package.parts[part] = bytes(records)
    return Prepared(package.zipped(), left_out=_LEFT_OUT)


def _check_font(switches: int, position: int) -> None:
    if switches & _STRUCK or position == _RAISED:
        raise RefusedError(
            "has a font for raised or struck-out text, which cannot be marked in this format, "
            "so 10^6 would read as 106. Save it as .xlsx."
        )


def _add_minus(code: memoryview, encoding: str) -> None:
    signed = with_minus(str(code, encoding, "surrogatepass"))
    code[:] = signed.encode(encoding, "surrogatepass")


def _xls_records(stream: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield those of the workbook as a whole, which come before the sheets."""
    while len(stream) >= 4:
        kind, size = struct.unpack_from("<HH", stream)
        if kind in (_XLS_END, _XLS_PASSWORD):
            return
        yield kind, stream[4 : 4 + size]
        stream = stream[4 + size :]


def _xlsb_records(part: memoryview) -> Iterator[tuple[int, memoryview]]:
    while part:
        kind, part = _take_number(part)
        size, part = _take_number(part)
        yield kind, part[:size]
        part = part[size:]


def _take_number(data: memoryview) -> tuple[int, memoryview]:
    """Each byte has seven of its bits, the lowest first, and tells whether another follows."""
    length = next(index for index, byte in enumerate(data, 1) if byte < 0x80)
    return sum((data[index] & 0x7F) << 7 * index for index in range(length)), data[length:]
