r"""The common part of mhchem, `\ce` and `\pu`, rewritten as plain LaTeX."""

import re

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_COMMAND = re.compile(rf"\\(ce|pu)\s*({_GROUP})")
_ARROWS = {
    "<=>>": r"\rightleftharpoons", "<<=>": r"\rightleftharpoons", "<=>": r"\rightleftharpoons",
    "<-->": r"\rightleftarrows", "<->": r"\leftrightarrow",
    "->": r"\longrightarrow", "<-": r"\longleftarrow",
}  # fmt: skip
_ARROW = re.compile(rf"({'|'.join(_ARROWS)})(?:\[([^\]]*)\])?(?:\[([^\]]*)\])?")
_WORD = re.compile(rf"(?:\$[^$]*\$|{_GROUP}|\S)+")
_ALONE = {"+": "+", "-": "-", "=": "=", "^": r"\uparrow", "v": r"\downarrow"}
_PIECE = re.compile(
    rf"\$(?P<latex>[^$]*)\$|(?P<command>\\[A-Za-z]+(?:{_GROUP})*|\\.)|(?P<text>{_GROUP})"
    rf"|\^(?P<above>{_GROUP}|\d*[+-]|\w+?(?![\dIVX]))|_(?P<below>{_GROUP}|\d+|\w)"
    r"|(?<=[A-Za-z)\]}])(?P<count>\d+(?:\.\d+(?![\dH]))?)"
    r"|(?<=[\w)\]}])(?P<charge>[+-]+)(?=$|[)\],]|\([a-z]+\))"
    r"|(?P<number>\d+(?:\.\d+)?)|(?P<letters>[A-Za-z]+)|(?P<sign>.)"
)
_SIGNS = {"*": r"{\cdot}", ".": r"{\cdot}", "#": r"{\equiv}", "=": "{=}", "-": "{-}"}


def without_mhchem(latex: str) -> str:
    """Return the formula with its chemistry and its units spelled out."""
    return _COMMAND.sub(
        lambda match: f"{{{(_reaction if match[1] == 'ce' else _quantity)(match[2][1:-1])}}}", latex
    )


def _reaction(source: str) -> str:
    first, *rest = _ARROW.split(source)
    latex = _side(first)
    for arrow, above, below, side in zip(*[iter(rest)] * 4, strict=True):
        drawn = _ARROWS[arrow]
        for command, label in ((r"\overset", above), (r"\underset", below)):
            drawn = f"{command}{{{_side(label)}}}{{{drawn}}}" if label else drawn
        latex += rf" \;{drawn}\; {_side(side)}"
    return latex


def _side(source: str) -> str:
    return r"\,".join(
        _ALONE.get(word) or _PIECE.sub(_piece, word) for word in _WORD.findall(source)
    )


def _piece(match: re.Match[str]) -> str:
    text = match[match.lastgroup or 0]
    inside = text[1:-1] if text.startswith("{") else text
    base = "" if match.start() else "{}"  # An isotope's numbers come before its symbol.
    match match.lastgroup:
        case "letters" | "text":
            return rf"\text{{{inside}}}"
        case "above" | "charge":
            return f"{base}^{{{inside}}}"
        case "below" | "count":
            return f"{base}_{{{inside}}}"
        case "sign":
            return _SIGNS.get(text, text)
    return f"{{{text}}}"


def _quantity(source: str) -> str:
    source = re.sub(r"(?<=\d)[eE]\+?(-?\d+)", r"×10^{\1}", source.strip())
    source = re.sub(r"(?:(?<=[A-Za-z])\^?|\^)(-?\d+)", r"^{\1}", source)
    source = re.sub(r"(?<=[A-Za-z}])[.*]", "⋅", source)
    return r"\,".join(re.sub(r"(?<![\\A-Za-z])[A-Za-z]+", r"\\text{\g<0>}", source).split())
