"""Add Fireside to this user's menu of applications."""

import argparse

from fireside.files import menu_entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take the entry out again")


def execute(arguments: argparse.Namespace) -> None:
    if not arguments.remove:
        print(f"Added {menu_entry.add()}")
    else:
        print(f"Removed {entry}" if (entry := menu_entry.remove()) else "There was no entry.")
