"""The many ways in which models write a sum, brought to one list of tokens."""

import re
import unicodedata

from fireside.tools.builtin.arithmetic import OF_SEVERAL

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_LOWERED = str.maketrans(_RAISED, "0123456789-")
_REWRITES = (
    (r"^\s*(what is|what's|calculate|compute|=)|[\s=?.;]+$", ""),
    (r"\\left|\\right|\\[()\[\],!]|\\?[$€£¥`]", ""),
    (r"\b(math|np|numpy)\.log\b", "ln"),
    (r"(?<=\s)%(?=\s*-\d)", "mod"),
    (r"\b(math|np|numpy)\.|\\(?=[a-z%])", " "),
    (r"\*\*|\b(raised )?to the power of\b", "^"),
    (r"[×·⋅\u2217]|\b(times|multiplied by|cdot)\b|(?<=[\d\s)])x(?=\s*[\d(.])", "*"),
    (r"[÷\u2044]|\b(divided by|div|over)\b", "/"),
    (r"[\u2212–—]|\bminus\b", "-"),
    (r"\bplus\b", "+"),
    (r"\bper ?cent\b", "%"),
    (r"\bmodulo\b", "mod"),
    (r"\bsquared\b", "^2"),
    (r"\bcubed\b", "^3"),
    (r"√|\b(the )?square root of\b", " sqrt "),
    (r"π", " pi "),
    (r"(?<![a-z])deg(rees?)?\b(?!\s*\()", "°"),
    (r"\b(average|avg)\b", "mean"),
    (r"\barc(?=sin|cos|tan)", "a"),
    (r"\b[dt]frac\b", "frac"),
    (r"[\[{]", "("),
    (r"[\]}]", ")"),
    (r"(?<=\d)_(?=\d)", ""),
)
_GROUPED = re.compile(r"(?<![\d.])[1-9]\d{0,2}(,\d{3})+(?!\d)")
_TAKES_SEVERAL = re.compile(rf"(?<![a-z])({'|'.join(OF_SEVERAL)})\s*\(")
_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|log10|log2(?!\d)|[a-z]+|//|\S")


def tokens_of(expression: str) -> list[str]:
    """Return numbers, names and signs."""
    text = re.sub(f"[{_RAISED}]+", lambda it: f"^({it[0].translate(_LOWERED)})", expression)
    text = re.sub(r"(\d*) ?([¼-¾⅐-⅞])", lambda it: f"({it[1] or 0}+{it[2]})", text)
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(r"(?<![\w.])0(x[\da-f]+|b[01]+)\b", lambda it: str(int(it[0], 0)), text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    # In max(1,200) the comma parts two numbers. In max(1,200, 900) it does not, nor in 1,000.
    if not _TAKES_SEVERAL.search(text) or re.search(r", |,0\d\d", text):
        text = _GROUPED.sub(lambda it: it[0].replace(",", ""), text)
    return _TOKEN.findall(text)
