"""Writes options.md from the declared options. A test checks that the page is current."""

from pathlib import Path

from fireside import Engine, Sampling
from fireside.values.options import Options, declared

PAGE = Path(__file__).with_suffix(".md")
_INTRODUCTION = """# Options

<!-- Written by options.py. -->

Each option is a flag of `fireside run` and, with underscores, a keyword of the class named in its
heading. A value out of range is refused with its range.
"""


def page() -> str:
    return "\n".join([_INTRODUCTION, *map(_section, (Sampling, Engine))])


def _section(group: type[Options]) -> str:
    lines = [
        f"## `{group.__name__}`",
        "",
        "| Flag | Values | Default | Meaning |",
        "| --- " * 4 + "|",
    ]
    for option in declared(group).values():
        default = option.unset.lower() if option.default is None else option.default
        lines.append(f"| `{option.flag}` | {option.allowed} | {default} | {option.summary} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
