"""Finding passages in documents: every measure, with its target."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path

import documents_quality as quality
import documents_speed as speed
from documents_data import MissingDataError, questions, scifact
from harness import machine

from fireside.embedding.choice import SUGGESTED
from fireside.embedding.embedder import Embedder
from fireside.models.locate import locate
from fireside.values.cancel import Cancel
from fireside.values.events import ignore_progress

ROWS = {
    "scifact": "SciFact nDCG@10. Target: 0.68 by words alone, 0.72 fused",
    "questions": "The right page among five passages, for 50 model-labelled questions. Target: 90%",
    "first-answer": "From adding a folder to an answer, over the readers' own time. Target: 1.5",
    "search": "A search in 100,000 passages. Target: under 100 ms, in under 400 MB",
    "growth": "Ten times as many files. Target: ten times the time at most",
    "embedding": "Embedding, against llama-server on the same model. Target: 0.95",
    "first-token": "Enter to first token, against the same passages cold. Target: 3 times sooner",
}


def measure(row: str, arguments: argparse.Namespace, model: Path | None) -> Iterator[str]:
    data, work = arguments.data, arguments.work
    match row:
        case "scifact" | "questions":
            with closing(Embedder(model)) if model else nullcontext() as embedder:
                if row == "scifact":
                    yield from quality.scifact_scores(scifact(data), work, embedder)
                else:
                    yield from quality.right_pages(questions(data), work, embedder)
        case "first-answer":
            yield from speed.first_answer(scifact(data), work, arguments.files)
        case "search":
            yield from speed.large_search(scifact(data), work, arguments.files * 100, model)
        case "growth":
            yield from speed.growth(scifact(data), work, arguments.files)
        case "embedding":
            if model and arguments.llama_server:
                server = arguments.llama_server
                yield from _output_of("embedding.py", "--model", model, "--llama-server", server)
            else:
                yield "Not measured. It needs --llama-server, and an embedding model."
        case "first-token":
            yield from _output_of("documents_first_token.py", *arguments.models, "--data", data)


def _output_of(script: str, *arguments: object) -> list[str]:
    command = [sys.executable, str(Path(__file__).with_name(script)), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    lines = [line for line in done.stdout.splitlines() if line != machine()]
    return [*lines, f"Not measured: {script} failed."] if done.returncode else lines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help="the chat models for the row on the first token")
    add("--only", choices=ROWS, action="append", metavar="ROW", help=", ".join(ROWS))
    add("--data", type=Path, default=Path("shared"), help="holds scifact/ and public-pdfs/")
    add(
        "--work",
        type=Path,
        default=Path(tempfile.gettempdir(), "fireside-documents-benchmark"),
        help="where folders and indexes are kept from run to run",
    )
    add("--embedding-model", default=SUGGESTED.repository, help="'none' measures words alone")
    add("--llama-server", default=shutil.which("llama-server"), help="built from the same source")
    add("--files", type=int, default=1000, help="scales the three rows on indexing and searching")
    arguments = parser.parse_args()
    named = arguments.embedding_model
    model = None if named == "none" else locate(named, Cancel(), ignore_progress)
    print(machine())
    for row in arguments.only or ROWS:
        print(ROWS[row], flush=True)
        try:
            for line in measure(row, arguments, model):
                print(f"  {line}", flush=True)
        except MissingDataError as error:
            print(f"  Not measured. {error}")
