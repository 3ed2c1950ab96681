"""Jupyter notebooks: their cells, and the text of their outputs."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fireside.readers.sandboxed.rich_text.markdown import fenced
from fireside.values.errors import InputError
from fireside.values.parts import Document

_Lines = str | list[str]
_COLOUR = re.compile(r"\x1b\[[\d;]*[a-zA-Z]")
_INLINE_PICTURE = re.compile(r"data:image/[\w+.-]+;base64,[\w+/=]+")


class _Output(msgspec.Struct):
    text: _Lines = ""
    data: dict[str, object] = {}
    ename: str = ""
    evalue: str = ""


class _Cell(msgspec.Struct):
    cell_type: str
    source: _Lines = ""
    input: _Lines = ""  # Before version 4, code was kept here.
    outputs: list[_Output] = []


class _Language(msgspec.Struct):
    name: str = ""


class _Metadata(msgspec.Struct):
    language_info: _Language = msgspec.field(default_factory=_Language)


class _Notebook(msgspec.Struct):
    cells: list[_Cell] = []
    worksheets: list["_Notebook"] = []  # Before version 4, these held the cells.
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def read(path: Path, name: str) -> Document:
    try:
        # Python writes NaN into JSON, which only its own parser accepts.
        notebook = msgspec.convert(json.loads(path.read_bytes()), _Notebook)
        cells = [cell for each in (notebook, *notebook.worksheets) for cell in each.cells]
        language = notebook.metadata.language_info.name
        text = "\n\n".join(part for cell in cells for part in _parts(cell, language))
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{name} is a damaged notebook: {error}.") from error
    text, pictures = _INLINE_PICTURE.subn("", text)
    kinds = (kind for cell in cells for output in cell.outputs for kind in output.data)
    has_pictures = pictures or any(kind.startswith("image/") for kind in kinds)
    return Document(name, text, f"Any pictures in {name} are left out." if has_pictures else "")


def _parts(cell: _Cell, language: str) -> Iterator[str]:
    if source := "".join(cell.source or cell.input).rstrip():
        yield fenced(source, language) if cell.cell_type == "code" else source
    for output in cell.outputs:
        shown = output.data.get("text/markdown") or output.data.get("text/plain") or output.text
        text = "".join(msgspec.convert(shown, _Lines))
        text = f"{output.ename}: {output.evalue}" if output.ename else text
        # A progress bar draws over its line many times.
        text = re.sub(r"(?m)^.*\r(?=.)", "", _COLOUR.sub("", text)).replace("\r", "")
        if text.strip():
            yield f"Output:\n{fenced(text)}"
