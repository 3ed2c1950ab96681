"""Cleaning text once, where it comes in, so that all later code can encode it as UTF-8."""


def well_formed(text: str) -> str:
    """Replace half of a surrogate pair, as a bad paste, JSON escape or file name can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()
