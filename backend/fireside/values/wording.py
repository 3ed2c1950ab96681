"""Sizes, counts and durations as text, shared by the window and the command line."""


def size(byte_count: float) -> str:
    """Format a number of bytes in decimal units, as in "1.5 GB"."""
    for unit, scale, digits in (("GB", 1e9, 1), ("MB", 1e6, 0), ("kB", 1e3, 0)):
        if byte_count >= scale:
            return f"{byte_count / scale:.{digits}f} {unit}"
    return count(int(byte_count), "byte")


def count(number: int, noun: str) -> str:
    """Format a number with its noun, as in "1 token" or "1,200 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """Format a duration roughly, as in "40 s" or "3 min"."""
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h"
