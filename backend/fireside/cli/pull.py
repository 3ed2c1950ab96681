"""Download a model from Hugging Face, and print its path."""

import argparse

from fireside.api import pull
from fireside.cli.console import Console
from fireside.models import catalogue
from fireside.models.missing_projector import about_missing_projector, is_projector_missing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        help="owner/repo, owner/repo:tag such as :Q4_K_M, or a folder of safetensors to convert",
    )
    add("--suggest", action=_Suggest, nargs=0, help="list the best models for this computer")


def execute(arguments: argparse.Namespace) -> None:
    with Console() as console:
        try:
            path = pull(arguments.source, progress=console.progress)
        except KeyboardInterrupt:
            console.say("Stopped. The same command resumes the download.")
            raise
        if is_projector_missing(path):
            console.say(about_missing_projector(path))
        console.result(str(path))


class _Suggest(argparse.Action):
    """Prints the suggestions and exits, as `--help` does, so that it needs no SOURCE."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        free = catalogue.memory_to_suggest_for()
        print(f"{catalogue.describe_free(free)} The best comes first.\n")
        for offer in catalogue.suggestions(free):
            print(f"{offer.title}: {offer.summary}")
            print(f"  {offer.placement(free).value} · {offer.facts}")
            print(f"  fireside pull {offer.source}\n")
        print(catalogue.ABOUT_ABILITIES)
        parser.exit()
