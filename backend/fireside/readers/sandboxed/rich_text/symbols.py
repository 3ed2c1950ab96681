"""The symbol fonts, in which the letter m shows as µ."""

# ruff: noqa: RUF001

_SYMBOL = str.maketrans(
    dict(enumerate("≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x40))
    | dict(
        enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑", 0xA0)
    )
    | {0x22: "∀", 0x24: "∃", 0x27: "∋", 0xF1: "⟩", 0xF2: "∫"}
)
_WINGDINGS = dict(enumerate("✗✓☒☑", 0xFB)) | {0x6F: "☐", 0x78: "☒", 0xA8: "☐", 0xE0: "→"}
# Office also stores a symbol font's characters in the private use area.
_PRIVATE = {0xF000 + code: code for code in range(0x20, 0x100)}


def shown_in(font: str | None, text: str) -> str:
    """Return the characters that `text` shows as."""
    if font == "Symbol":
        return text.translate(_PRIVATE).translate(_SYMBOL)
    if font == "Wingdings":
        codes = map(ord, text.translate(_PRIVATE))
        return "".join(" " if code == 0x20 else _WINGDINGS.get(code, "•") for code in codes)
    return text
