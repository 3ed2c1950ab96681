"""How well searches find the right passages. The indexes are kept, since embedding is slow."""

import math
import statistics
from collections.abc import Iterator
from pathlib import Path

from documents_data import SciFact

from fireside.cli.console import Console
from fireside.documents.attachments import AttachmentIndex
from fireside.documents.collections import Collections
from fireside.documents.hits import Hit
from fireside.documents.vectors import Embeds
from fireside.readers.read import read_file
from fireside.values.cancel import Cancel

_CANDIDATES = 12
_OFF_TOPIC = (
    "Thanks!",
    "OK, that makes sense.",
    "Good morning, how are you today?",
    "What is the capital of Australia?",
    "Give me a recipe for banana bread.",
    "Who won the World Cup in 2018?",
    "Write a short poem about autumn.",
    "How do I get red wine out of a carpet?",
    "Why is the sky blue?",
    "My knee hurts after running. Should I see a doctor?",
)


def scifact_scores(data: SciFact, work: Path, embedder: Embeds | None) -> Iterator[str]:
    folder = work / "scifact"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (title, *sentences) in data.abstracts.items():
        if not (path := folder / f"{name}.md").exists():
            path.write_text(f"# {title}\n\n{' '.join(sentences)}\n", "utf-8")
    collections = _indexed(work, folder, "scifact", embedder)
    for label, model in _ways(embedder):
        scores = [
            _ndcg_at_10(collections.search(["scifact"], claim, 50, Cancel(), model), cited)
            for claim, cited in data.claims.items()
        ]
        yield f"{label}: {statistics.mean(scores):.3f} over {len(scores)} claims"


def right_pages(
    questions: dict[Path, list[tuple[int, str]]], work: Path, embedder: Embeds | None
) -> Iterator[str]:
    """Each PDF is searched alone: as an attachment by words, and as a collection when fused."""
    attachments = AttachmentIndex()
    for label, model in _ways(embedder):
        right, off_topic = [], []
        for path, asked in questions.items():
            texts = [*(text for _, text in asked), *_OFF_TOPIC]
            if model:
                folder = work / "pdfs" / path.stem
                folder.mkdir(parents=True, exist_ok=True)
                if not (folder / path.name).exists():
                    (folder / path.name).write_bytes(path.read_bytes())
                index = _indexed(work, folder, path.stem, model)
                found = [
                    index.search([path.stem], text, _CANDIDATES, Cancel(), model) for text in texts
                ]
            else:
                document = read_file(path, Cancel())
                found = [
                    attachments.search([document], text, _CANDIDATES, Cancel()) for text in texts
                ]
            pages = list(map(_pages_given, found))
            right.append([page in given for (page, _), given in zip(asked, pages, strict=False)])
            off_topic += pages[len(asked) :]
        share = sum(map(sum, right)) / sum(map(len, right))
        yield (
            f"{label}: {share:.0%} (by PDF, {', '.join(str(sum(each)) for each in right)} of 10); "
            f"nothing relevant for {off_topic.count(set())} of {len(off_topic)} off-topic messages"
        )


def _pages_given(hits: list[Hit]) -> set[int | None]:
    """As in a chat, only the five best of the relevant passages count."""
    return set([hit.passage.page for hit in hits if hit.is_relevant][:5])


def _ways(embedder: Embeds | None) -> list[tuple[str, Embeds | None]]:
    return [("words alone", None), *([("fused", embedder)] if embedder else [])]


def _indexed(work: Path, folder: Path, name: str, embedder: Embeds | None) -> Collections:
    collections = Collections(work / "indexes")
    collections.add(folder, name)
    with Console() as console:
        collections.update(name, Cancel(), console.progress)
        if embedder:
            collections.embed(name, embedder, Cancel(), console.progress)
    return collections


def _ndcg_at_10(hits: list[Hit], cited: set[str]) -> float:
    """An abstract takes the place of its best passage."""
    ranked = list(dict.fromkeys(Path(hit.passage.file).stem for hit in hits))
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    reached = sum(gain for gain, name in zip(gains, ranked, strict=False) if name in cited)
    return reached / sum(gains[: len(cited)])
