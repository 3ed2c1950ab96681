"""Arabic and Hebrew, which a PDF holds as they are drawn, put back into reading order."""

import re
import unicodedata

from fireside.native.pdfium import Box, Glyphs

# Arabic digits and their separators are left out, since numbers run from left to right.
_RIGHT = "\u0590-\u05ff\u0608-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT = re.compile(f"[{_RIGHT}]")
_LETTER = rf"[^\W\d_{_RIGHT}]"
_ARABIC_LETTER = re.compile("[\u0620-\u064a\ufb50-\ufefc]")


def _left_run(joiners: str) -> re.Pattern[str]:
    number = rf"[#$€£₪]?\d+(?:(?:[{joiners}.,:/_\u066b\u066c]|\^[-\u2212]?)\d+)*[%°]?"
    return re.compile(rf"(?:{number})?{_LETTER}(?:[^{_RIGHT}]*[^\W_{_RIGHT}])?|{number}")


# Among Arabic words a hyphen does not join numbers, so 10-20 is drawn as 20-10.
_LEFT_RUN, _LEFT_RUN_IN_ARABIC = _left_run("-+"), _left_run("")
_RIGHT_RUN = re.compile(rf"[{_RIGHT}](?:(?:(?!{_LETTER}).)*[{_RIGHT}])?")
_STOPS = ".!?"
# The name of God, and lam with the next letter. Fonts join other pairs in either order.
_ARABIC_LIGATURES = {
    unicodedata.normalize("NFKC", chr(it))
    for it in (0xFDF2, *range(0xFC3F, 0xFC45), 0xFCCD, *range(0xFEF5, 0xFEFD))
}
_BRACKETS = ("()", "[]", "{}", "«»")


def is_right_to_left(text: str) -> bool:
    """Whether so much of the text is Arabic or Hebrew that its lines begin on the right."""
    count = len(RIGHT_TO_LEFT.findall(text))
    return count > 0 and count * 2 > len(re.findall(_LETTER, text))


def drawn_order(glyphs: Glyphs, indices: list[int]) -> list[int]:
    """Sort a line's characters from left to right. PDFium reorders them only in part."""
    text = glyphs.text
    by_glyph: dict[Box, list[int]] = {}  # A ligature is one glyph for several characters.
    for index in indices:
        left, _, right, _ = box = glyphs.boxes[index]
        if right > left or not text[index].isspace():
            by_glyph.setdefault(box, []).append(index)
    for glyph in by_glyph.values():
        # PDFium gives a ligature backwards, unless Unicode has a character for it.
        if "".join(text[index] for index in glyph) in _ARABIC_LIGATURES:
            glyph.reverse()
        glyph.sort(key=lambda index: text[index].isascii() and text[index].isalpha())
    letters = [box for box, glyph in by_glyph.items() if text[glyph[0]].isalpha()]

    def place(box: Box) -> float:
        middle = (box[0] + box[2]) / 2
        if unicodedata.combining(text[by_glyph[box][0]]):  # It follows the letter that it is on.
            bases = ((it[0] + it[2]) / 2 for it in letters if it[0] <= middle <= it[2])
            return next(bases, middle) - 0.01
        return middle

    return [index for box in sorted(by_glyph, key=place) for index in by_glyph[box]]


def reading_order(drawn: str, *, page_begins_right: bool) -> str:
    """Undo Unicode's bidirectional algorithm for text that is given from left to right."""
    ends_left, ends_right = drawn[0] in _STOPS, drawn[-1] in _STOPS
    if ends_left or is_right_to_left(drawn) or (page_begins_right and not ends_right):
        return _reversed(drawn)
    return _RIGHT_RUN.sub(lambda run: _reversed(run[0]), drawn)


def _reversed(drawn: str) -> str:
    left_run = _LEFT_RUN_IN_ARABIC if _ARABIC_LETTER.search(drawn) else _LEFT_RUN
    text = left_run.sub(lambda run: run[0][::-1], drawn)[::-1]
    for brackets in _BRACKETS:
        text = _facing(text, brackets)
    return text


def _facing(text: str, brackets: str) -> str:
    """Some writers store a bracket's mirrored shape, so its place must tell which way it faces."""
    is_open = False

    def face(found: re.Match[str]) -> str:
        nonlocal is_open
        before, after = text[found.start() - 1 : found.start()], text[found.end() :][:1]
        is_open = not is_open and bool(after.strip(" .,:;،") or not before.strip())
        return brackets[0 if is_open else 1]

    return re.sub(f"[{re.escape(brackets)}]", face, text)
