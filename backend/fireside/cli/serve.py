"""Serve the models on this computer through OpenAI's API."""

import argparse
import os
import time
from contextlib import ExitStack, closing

from fireside.cli import flags
from fireside.cli.console import Console
from fireside.cli.session import Session
from fireside.files import keys
from fireside.models.locate import locate
from fireside.prompt.templates import find_template
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import UsageError
from fireside.values.listening import Listening
from fireside.values.overflow import Overflow
from fireside.values.work import Load

_KEY_VARIABLE = "FIRESIDE_API_KEY"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [options] [MODEL]"
    add = parser.add_argument
    add("model", metavar="MODEL", nargs="?", help="to load now; a request may name any listed one")
    add("--host", default=Listening().host, help="any but loopback needs an API key")
    add("--port", type=int, default=Listening().port, help="0 takes any that is free")
    add("--api-key", metavar="KEY", help=f"or set {_KEY_VARIABLE}, which other users cannot see")
    add(
        "--allow-origin",
        metavar="ORIGIN",
        action="append",
        default=[],
        help="admit this web page or desktop app, such as http://localhost:3000; repeatable",
    )
    add("--template", metavar="NAME|FILE", help="in place of each model's own")
    flags.add_flags(parser, "a full context", Overflow)
    flags.add_flags(parser, "engine", Engine)


def execute(arguments: argparse.Namespace) -> None:
    from fireside.models.inspect import inspect_file
    from fireside.serving.served_embeddings import ServedEmbeddings
    from fireside.serving.served_models import ServedModels
    from fireside.serving.server import Server

    engine = Engine(**flags.given(arguments, Engine))
    if engine.mmproj and not arguments.model:
        raise UsageError("--mmproj needs the MODEL that it belongs to")
    overflow = Overflow(**flags.given(arguments, Overflow))
    template = None if arguments.template is None else find_template(arguments.template)
    key = keys.checked(arguments.api_key or os.environ.get(_KEY_VARIABLE, ""))
    where = Listening(host=arguments.host, port=arguments.port, origins=arguments.allow_origin)
    with closing(Session()) as session, Console() as console, ExitStack() as stack:
        # The address is taken first, so that a wrong one costs no load. Early clients wait.
        embeddings = ServedEmbeddings(engine.threads)
        served = ServedModels(session.worker, engine, overflow, template, embeddings=embeddings)
        server = stack.enter_context(closing(Server(served, where, key)))
        if arguments.model:
            path = locate(arguments.model, Cancel(), console.progress)
            if inspect_file(path).is_for_embedding:
                embeddings.load_default(path)
            else:
                served.default = session.load(Load(path, engine, is_for_server=True), console).path
        server.start()
        console.result(f"Serving at {server.url}")
        while True:
            time.sleep(3600)
