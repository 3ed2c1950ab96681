"""Arabic and Hebrew, which a PDF holds as they are drawn, put back into reading order."""

import re
import unicodedata
from functools import cache

from fireside.native.pdfium import Glyphs

# Arabic digits and their separators are left out, since numbers run from left to right.
_RIGHT = "\u0590-\u05ff\u0608-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT = re.compile(f"[{_RIGHT}]")
_LETTER = rf"[^\W\d_{_RIGHT}]"
_NUMBER = r"[#$€£₪]?\d+(?:(?:[-+.,:/_\u066b\u066c]|\^[-−]?)\d+)*[%°]?"
_LEFT_RUN = re.compile(rf"(?:{_NUMBER})?{_LETTER}(?:[^{_RIGHT}]*[^\W_{_RIGHT}])?|{_NUMBER}")
_RIGHT_RUN = re.compile(rf"[{_RIGHT}](?:(?:(?!{_LETTER}).)*[{_RIGHT}])?")
_BRACKETS = ("()", "[]", "{}", "«»")


def is_right_to_left(text: str) -> bool:
    """Whether so much of the text is Arabic or Hebrew that its lines begin on the right."""
    return len(RIGHT_TO_LEFT.findall(text)) * 2 > len(re.findall(_LETTER, text))


def drawn_order(glyphs: Glyphs, indices: list[int]) -> list[int]:
    """Sort a line's characters from left to right. PDFium's own order is neither that nor logical."""
    clusters: list[list[int]] = []  # The characters of one glyph, such as a ligature.
    for index in indices:
        left, _, right, _ = box = glyphs.boxes[index]
        if clusters and box == glyphs.boxes[clusters[-1][0]]:
            clusters[-1].append(index)
        elif right > left or not glyphs.text[index].isspace():
            clusters.append([index])
    for cluster in clusters:
        # PDFium spells out a presentation form in reading order, and reverses any other glyph.
        letters = "".join(glyphs.text[index] for index in cluster)
        if not RIGHT_TO_LEFT.search(letters) or letters in _ligatures():
            cluster.sort(reverse=bool(RIGHT_TO_LEFT.search(letters)))

    def place(cluster: list[int]) -> float:
        left, _, right, _ = glyphs.boxes[cluster[0]]
        middle = (left + right) / 2
        if unicodedata.combining(glyphs.text[cluster[0]]):  # It follows the letter that it is on.
            boxes = (glyphs.boxes[i] for i in indices if glyphs.text[i].isalpha())
            base = min(boxes, key=lambda box: max(box[0] - middle, middle - box[2]), default=None)
            return (base[0] + base[2]) / 2 - 0.01 if base else middle
        return middle

    return [index for cluster in sorted(clusters, key=place) for index in cluster]


def reading_order(drawn: str, *, begins_right: bool) -> str:
    """Undo Unicode's bidirectional algorithm for text that is given from left to right."""
    if not begins_right:
        return _RIGHT_RUN.sub(lambda run: reading_order(run[0], begins_right=True), drawn)
    text = _LEFT_RUN.sub(lambda run: run[0][::-1], drawn)[::-1]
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


@cache
def _ligatures() -> frozenset[str]:
    """Lam with alef, and the name of God. Each is drawn as one glyph by every Arabic font."""
    return frozenset(unicodedata.normalize("NFKC", chr(code)) for code in (0xFDF2, *range(0xFEF5, 0xFEFD)))
