"""Flags, derived from the declared options."""

import argparse
import functools
from typing import Any

from fireside.values.domains import Choice, FilePath, Many, Named, Number, Switch, Text
from fireside.values.errors import InputError
from fireside.values.options import Option, Options, declared


def add_flags(parser: argparse.ArgumentParser, title: str, group: type[Options]) -> None:
    """Add a flag for each option of `group`, under the heading `title`."""
    section = parser.add_argument_group(title)
    for option in declared(group).values():
        add_flag(section, option)


def add_flag(section: argparse._ActionsContainer, option: Option) -> None:
    """Add an option's flag. The parsed arguments have the option only if it was passed."""
    default = option.unset.lower() or option.domain.spell(option.default)
    section.add_argument(
        option.long_flag,
        dest=option.name,
        default=argparse.SUPPRESS,
        help=option.summary + (f" Default: {default}." if default else ""),
        **_how_to_read(option),
    )


def given(arguments: argparse.Namespace, group: type[Options]) -> dict[str, Any]:
    """Return the options of `group` whose flags were passed, by field name."""
    return {name: getattr(arguments, name) for name in declared(group) if name in arguments}


def _how_to_read(option: Option) -> dict[str, Any]:
    parse = functools.partial(_parse, option)
    match option.domain:
        case Switch():
            return {"action": argparse.BooleanOptionalAction}
        case Many():
            return {"action": "extend", "type": parse, "metavar": "ITEM"}
        case Choice(names):
            return {"type": parse, "metavar": "|".join(names)}
        case FilePath():
            return {"type": parse, "metavar": "FILE"}
        case Named():
            return {"type": parse, "metavar": "MODEL"}
    return {"type": parse, "metavar": "N" if isinstance(option.domain, Number) else "LIST"}


def _parse(option: Option, text: str) -> Any:
    if option.domain == Many(Text()):  # Accept `\n`, as --help prints a line break.
        text = text.replace("\\n", "\n")
    try:
        return option.parse(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
