"""Writes options.md from the declared options. A test checks that the page is current."""

from pathlib import Path

from fireside import Engine, Overflow, Sampling
from fireside.values.options import Options, declared

PAGE = Path(__file__).with_suffix(".md")
_INTRODUCTION = """# Options

<!-- Written by options.py. -->

Each option is a flag of `fireside run`, a control in the window, and a keyword of the class in its
heading. A value out of range is refused with its range. A list's flag is repeated for each item; a
switch has a `--no-` form. [Sampling](sampling.md) says how the stages work together, and
[Settings](settings.md#the-panel) gives the plainer names that the window has for a few.
"""


def page() -> str:
    return "\n".join([_INTRODUCTION, *map(_section, (Sampling, Overflow, Engine))])


def _section(group: type[Options]) -> str:
    rows = [("Flag", "Keyword", "Values", "Default", "Meaning"), ("---",) * 5]
    for name, option in declared(group).items():
        default = option.unset.lower() or option.domain.spell(option.default) or "none"
        rows.append(
            (
                f"`{option.long_flag}`",
                f"`{name}`",
                option.domain.description,
                default,
                option.summary,
            )
        )
    return f"## `{group.__name__}`\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
