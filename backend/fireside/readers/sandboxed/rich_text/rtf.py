"""Preparing RTF for anydoc."""

import re
from dataclasses import dataclass, replace

from fireside.readers.sandboxed import marks
from fireside.readers.sandboxed.rich_text.symbols import shown_in

_TOKEN = re.compile(
    rb"(?P<text>(?:[^\\{}]+|\\'[0-9a-fA-F]{2}|\\u-?\d+ ?|\\[\\{}_~]|\\e[nm]dash ?)++)"
    rb"|(?:\\\*\s*)?\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?|\\.?|[{}]",
    re.DOTALL,
)
_SYMBOL_FONT = re.compile(rb"\\f(\d+)(?:\\\w+|\{[^{}]*\}|\s){0,20}+(Symbol|Wingdings) ?[;{]")
_CHARACTER = re.compile(rb"\\u(-?\d+) ?(?:\\'..|\?)?|\\'(..)|([^\r\n])")
_AUTHOR = re.compile(rb"[^{}]*")
_POSITIONS = {b"super": marks.SUPERSCRIPT, b"sub": marks.SUBSCRIPT, b"nosupersub": ""}
_DATA = {b"fonttbl", b"stylesheet", b"listtable", b"pntext", b"pict", b"fldinst"}
_HEADERS = {kind + side for kind in (b"header", b"footer") for side in (b"", b"l", b"r", b"f")}


@dataclass
class _Group:
    mark: str = ""
    symbol_font: str | None = None
    is_hidden: bool = False
    is_deleted: bool = False
    is_data: bool = False  # What looks like text in it is a name, a picture or an instruction.
    ending: bytes = b""


def prepare(data: bytes) -> bytes:
    """Mark superscripts, show comments and headers, and drop deleted and hidden text."""
    fonts = {int(number): name.decode() for number, name in _SYMBOL_FONT.findall(data)}
    data = _with_spelled_numbers(data)
    groups, result, author, offset = [_Group()], [], b"", 0
    while token := _TOKEN.match(data, offset):
        offset, piece, word, group = token.end(), token[0], token["word"], groups[-1]
        if token["text"]:
            piece = _text(piece, group)
        elif piece == b"{":
            groups.append(replace(group, ending=b""))
        elif piece == b"}" and len(groups) > 1:
            piece = groups.pop().ending + piece
        elif word == b"bin":
            offset += max(0, int(token["number"] or 0))
            piece = data[token.start() : offset]
        elif word == b"atnauthor" and (name := _AUTHOR.match(data, offset)):
            author = b" by " + name[0]
        elif word == b"annotation":
            groups[-1], piece = _Group(ending=b"]"), b"\\plain  [Comment%s: " % author
        elif word:
            piece = _apply(word, int(token["number"] or 1), group, fonts) or piece
        result.append(piece)
    if len(groups) > 1 and not data.rstrip(b"\0\r\n ").endswith(b"}"):
        raise ValueError("The file is cut short.")
    return b"".join(result)


def _with_spelled_numbers(data: bytes) -> bytes:
    """Make text of the list numbers that a file spells out, since anydoc's own count can differ."""
    return re.sub(rb"\\listtext|\\ls\d+", rb"\\ltrch", data) if b"\\listtext" in data else data


def _apply(word: bytes, number: int, group: _Group, fonts: dict[int, str]) -> bytes | None:
    """Note a control word's effect, and return what replaces it, if anything does."""
    if word in _POSITIONS:
        group.mark = _POSITIONS[word] if number else ""
    elif word in (b"up", b"dn"):
        group.mark = _POSITIONS[b"super" if word == b"up" else b"sub"] if number > 2 else ""
    elif word == b"plain":
        group.mark, group.symbol_font, group.is_hidden, group.is_deleted = "", None, False, False
    elif word == b"f":
        group.symbol_font = fonts.get(number)
    elif word == b"v":
        group.is_hidden = bool(number)
    elif word == b"deleted":
        group.is_deleted = bool(number)
    elif word in _DATA:
        group.is_data = True
    elif word in _HEADERS:
        group.ending = b"\\par "
        return b"{}"
    elif word == b"par" and group.ending == b"]":
        return b"{ }"
    return None


def _text(text: bytes, group: _Group) -> bytes:
    if group.is_data or not text.strip(b"\r\n"):
        return text
    if group.is_hidden or group.is_deleted:
        return b"{}"
    if group.symbol_font:
        text = _escaped(
            shown_in(group.symbol_font, "".join(map(_character, _CHARACTER.findall(text))))
        )
    return _escaped(group.mark) + text + _escaped(marks.END) if group.mark else text


def _character(forms: tuple[bytes, bytes, bytes]) -> str:
    number, hexadecimal, plain = forms
    return chr(int(number) % 0x10000 if number else int(hexadecimal or plain.hex(), 16))


def _escaped(text: str) -> bytes:
    return b"{\\uc0%s}" % b"".join(b"\\u%d " % ord(character) for character in text)
