"""Print the embedding of each text, as one JSON list of vectors."""

import argparse
import json
from contextlib import closing

from fireside.cli import standard_input
from fireside.cli.console import Console
from fireside.models.locate import locate
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a listed name, or owner/repo[:quant]")
    add("texts", metavar="TEXT", nargs="+", help="a text, or - for standard input")
    add("--kind", choices=("query", "passage"), help="add the model's prefix for such a text")
    add("--threads", metavar="N", type=int, help="by default, one for each fast core")


def execute(arguments: argparse.Namespace) -> None:
    from fireside.embedding.embedder import Embedder

    if arguments.texts.count("-") > 1:
        raise UsageError("standard input can be only one of the texts")
    threads, cancel = Engine(threads=arguments.threads).threads, Cancel()
    texts = [standard_input.read_prompt(needed=True) if it == "-" else it for it in arguments.texts]
    with Console() as console:
        path = locate(arguments.model, cancel, console.progress)
        with closing(Embedder(path, threads=threads)) as embedder:
            tokenized = embedder.tokenize(texts, arguments.kind, cancel)
            for number in (number for number, it in enumerate(tokenized, 1) if it.is_cut):
                console.say(
                    f"fireside: Text {number} is too long for this model, which reads only its "
                    f"first {embedder.context:,} tokens."
                )
            vectors = embedder.embed_tokens([each.tokens for each in tokenized], cancel)
        console.result(json.dumps(vectors.tolist()))
