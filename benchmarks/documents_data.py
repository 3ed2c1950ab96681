"""The public data that the benchmarks of documents use. None of it is in this repository."""

import ast
import csv
import io
import re
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

_SCIFACT = ("sumithra-p-v/claimverifier", "b42f1c3444b28884ddcfadffafbfe223646c6c37")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


class MissingDataError(Exception):
    """Its message says what to download."""


@dataclass(frozen=True)
class SciFact:
    """By AllenAI, under CC BY-NC."""

    abstracts: dict[str, list[str]]
    """By id, the title and then the sentences."""
    claims: dict[str, set[str]]
    """The ids of the abstracts that each claim cites."""

    @property
    def sentences(self) -> list[str]:
        return [sentence for abstract in self.abstracts.values() for sentence in abstract[1:]]


def scifact(data: Path) -> SciFact:
    path = data / "scifact" / "scifact.zip"
    _require({path: _address(*_SCIFACT, "data/scifact.zip")})
    with zipfile.ZipFile(path) as archive:
        corpus, claims = (
            csv.DictReader(io.StringIO(archive.read(name).decode()))
            for name in ("corpus_train.csv", "claims_validation.csv")
        )
    return SciFact(
        {
            row["doc_id"]: [row["title"], *map(ast.literal_eval, _QUOTED.findall(row["abstract"]))]
            for row in corpus
        },
        {row["claim"]: set(re.findall(r"\d+", row["cited_doc_ids"])) for row in claims},
    )


def questions(data: Path) -> dict[Path, list[tuple[int, str]]]:
    """Return, for each PDF, its questions, each after the page that answers it."""
    listed = Path(__file__).with_name("documents_questions.toml").read_text("utf-8")
    pdfs = {data / "public-pdfs" / Path(it["path"]).name: it for it in tomllib.loads(listed)["pdf"]}
    _require(
        {path: _address(it["repository"], it["commit"], it["path"]) for path, it in pdfs.items()}
    )
    return {path: it["questions"] for path, it in pdfs.items()}


def _address(repository: str, commit: str, path: str) -> str:
    return f"https://github.com/{repository}/raw/{commit}/{quote(path)}"


def _require(addresses: dict[Path, str]) -> None:
    if lines := [f"\n    {url} as {path}" for path, url in addresses.items() if not path.exists()]:
        raise MissingDataError(f"Save these, or give another --data:{''.join(lines)}")
