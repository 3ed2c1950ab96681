"""Flags, derived from the declared options."""

import argparse
import functools
from typing import Any

from fireside.values.errors import InputError
from fireside.values.options import Option, Options, declared


def add_flags(parser: argparse.ArgumentParser, title: str, group: type[Options]) -> None:
    section = parser.add_argument_group(title)
    for option in declared(group).values():
        default = "" if option.default is None else f" Default: {option.default}."
        section.add_argument(
            option.flag,
            type=functools.partial(_parse, option),
            default=argparse.SUPPRESS,
            metavar="N",
            help=option.summary + default,
        )


def given(arguments: argparse.Namespace, group: type[Options]) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in declared(group)}


def _parse(option: Option, text: str) -> Any:
    try:
        return option.parse(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
