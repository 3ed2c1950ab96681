"""Bring in chats from an export of Fireside's or another app's."""

import argparse
from contextlib import closing
from pathlib import Path

from fireside.chats.database import Database, database_path
from fireside.chats.importing.report import Report
from fireside.cli.console import Console, printable
from fireside.values.cancel import Cancel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `fireside import`."""
    parser.add_argument("path", metavar="PATH", type=Path, help="a file, a zip or a folder")


def execute(arguments: argparse.Namespace) -> None:
    """Import the path, and print what came in, even after an error or Ctrl-C."""
    from fireside.chats.importing.run import Import

    report = Report()
    with Console() as console, closing(Database(database_path())) as database:
        try:
            Import(database, report, Cancel(), console.progress).take(arguments.path)
        except BaseException:
            report.was_stopped = True
            raise
        finally:
            for warning in report.warnings:
                console.say(f"fireside: {printable(warning)}")
            if report.outcomes or not report.was_stopped:
                console.result(str(report))
