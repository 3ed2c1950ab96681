"""How long indexing and searching take, on folders made of SciFact's sentences."""

import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from documents_data import SciFact
from harness import spread

from fireside.documents.collections import Collections
from fireside.documents.vectors import Floats
from fireside.embedding.embedder import Embedder
from fireside.readers.read import FileReader
from fireside.values.cancel import Cancel

_RUNS = 3
_KINDS = ("pdf",) * 4 + ("docx",) * 3 + ("md",) * 2 + ("html",)
_PARAGRAPHS_ON_A_PAGE = 4


def first_answer(data: SciFact, work: Path, files: int) -> Iterator[str]:
    """The answer that is timed comes after the last file. A search works from the first."""
    folder = _ordinary_folder(data.sentences, work, files)
    reading, indexing = [], []
    for _ in range(_RUNS):
        began = time.perf_counter()
        with closing(FileReader(is_background=True)) as reader:
            for path in folder.iterdir():
                reader.read(path, Cancel())
        reading.append(time.perf_counter() - began)
        indexing.append(_seconds_to_answer(folder, next(iter(data.claims))))
    ratios = [ours / theirs for ours, theirs in zip(indexing, reading, strict=True)]
    yield f"{spread(ratios, 2)}: {spread(indexing)} s for {files:,} files, over {spread(reading)} s"


def growth(data: SciFact, work: Path, files: int) -> Iterator[str]:
    """Plain text is the hardest case, since its reader takes next to none of the time."""
    for kind, make in (("ordinary documents", _ordinary_folder), ("text files", _text_folder)):
        most = files if make is _ordinary_folder else files * 10
        few, many = (
            statistics.median(
                _seconds_to_answer(folder, next(iter(data.claims))) for _ in range(_RUNS)
            )
            for folder in (make(data.sentences, work, count) for count in (most // 10, most))
        )
        yield f"{many / few:.1f}: {many:.2f} s for {most:,} {kind}, over {few:.2f} s for a tenth"


def large_search(data: SciFact, work: Path, passages: int, model: Path | None) -> Iterator[str]:
    """The stored vectors are random, since real ones would take hours and search no slower."""
    name, home = f"large-{passages}", work / "indexes"
    collections = Collections(home)
    collections.add(_text_folder(data.sentences, work, passages // 10), name)
    collections.update(name, Cancel())
    if model:
        with closing(Embedder(model)) as embedder:
            collections.embed(name, _RandomVectors(embedder), Cancel())
    size = collections.info(name).passages
    for each in dict.fromkeys((None, model)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            times, memory = process.submit(_searches, home, name, list(data.claims), each).result()
        first, *later = (seconds * 1000 for seconds in times)
        yield (
            f"{'fused, with embedding the query' if each else 'words alone'}: "
            f"{statistics.median(later):.0f} ms (95% within {np.percentile(later, 95):.0f}, the "
            f"first {first:.0f}) in {size:,} passages; the whole process {memory / 1e6:.0f} MB"
        )


class _RandomVectors:
    def __init__(self, embedder: Embedder) -> None:
        self.identity, self._dimensions = embedder.identity, embedder.dimensions
        self._random = np.random.default_rng(0)

    def embed(self, texts: Sequence[str], _kind: str, _cancel: Cancel) -> Floats:
        return self._random.standard_normal((len(texts), self._dimensions), np.float32)


def _searches(
    home: Path, name: str, queries: list[str], model: Path | None
) -> tuple[list[float], int]:
    collections, embedder = Collections(home), Embedder(model) if model else None
    times, memory = [], 0
    for query in queries:
        began = time.perf_counter()
        collections.search([name], query, 10, Cancel(), embedder)
        times.append(time.perf_counter() - began)
        memory = max(memory, psutil.Process().memory_info().rss)
    if embedder:
        embedder.close()
    return times, memory


def _seconds_to_answer(folder: Path, query: str) -> float:
    with tempfile.TemporaryDirectory(dir=folder.parent) as home:
        began = time.perf_counter()
        collections = Collections(Path(home))
        collections.add(folder, "timed")
        collections.update("timed", Cancel())
        hits = collections.search(["timed"], query, 5, Cancel())
        seconds = time.perf_counter() - began
        assert hits
        assert collections.skipped("timed") == []
    return seconds


def _paragraphs(sentences: list[str], count: int, seed: int) -> list[str]:
    choices = random.Random(seed).choices
    return [" ".join(choices(sentences, k=5)) for _ in range(count)]


def _text_folder(sentences: list[str], work: Path, files: int) -> Path:
    """Each file makes ten passages or a few more."""
    folder = work / f"text-{files}"
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(files):
        if not (path := folder / f"{number}.txt").exists():
            path.write_text("\n\n".join(_paragraphs(sentences, 10, number)), "utf-8")
    return folder


def _ordinary_folder(sentences: list[str], work: Path, files: int) -> Path:
    """PDF, Word, Markdown and HTML files of one to ten pages."""
    folder = work / f"ordinary-{files}"
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(files):
        kind, pages = _KINDS[number % 10], 1 + number // 10 % 10
        if not (path := folder / f"{number}.{kind}").exists():
            _write(path, _paragraphs(sentences, pages * _PARAGRAPHS_ON_A_PAGE, number))
    return folder


def _write(path: Path, paragraphs: list[str]) -> None:
    import docx
    from PySide6.QtGui import QGuiApplication, QPdfWriter, QTextDocument

    if path.suffix == ".docx":
        word = docx.Document()
        for paragraph in paragraphs:
            word.add_paragraph(paragraph)
        word.save(str(path))
        return
    _application = QGuiApplication.instance() or QGuiApplication(["", "-platform", "offscreen"])
    document = QTextDocument("\n\n".join(paragraphs))
    if path.suffix == ".pdf":
        document.print_(QPdfWriter(str(path)))
    else:
        text = document.toHtml() if path.suffix == ".html" else document.toPlainText()
        path.write_text(text, "utf-8")
