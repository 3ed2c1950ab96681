"""Find a model's fastest engine settings on this computer, and use them from now on."""

import argparse
from contextlib import closing

from fireside.cli.console import Console
from fireside.cli.session import Session
from fireside.models.locate import locate
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.work import Load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a listed name, or owner/repo[:quant]")
    add("--gpu-layers", metavar="N", type=int, help="if you run it with fewer than all")


def execute(arguments: argparse.Namespace) -> None:
    engine = Engine(gpu_layers=arguments.gpu_layers)
    with closing(Session()) as session, Console() as console:
        path = locate(arguments.model, Cancel(), console.progress)
        console.result(str(session.load(Load(path, engine, tunes=True), console).tuning))
