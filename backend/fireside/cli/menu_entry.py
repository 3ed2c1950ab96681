"""Add Fireside to this user's menu of applications."""

import argparse

from fireside.files import menu_entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="take the entry out again")


def execute(arguments: argparse.Namespace) -> None:
    print(f"Removed {menu_entry.remove()}" if arguments.remove else f"Added {menu_entry.add()}")
