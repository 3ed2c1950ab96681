"""Download a model from Hugging Face, and print its path."""

import argparse

from fireside.api import pull
from fireside.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="owner/repo or owner/repo:quant")


def execute(arguments: argparse.Namespace) -> None:
    with Console() as console:
        try:
            console.result(str(pull(arguments.source, progress=console.progress)))
        except KeyboardInterrupt:
            console.say("Stopped. The same command resumes the download.")
            raise
