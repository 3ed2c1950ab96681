import pytest

from fireside import Cancel
from fireside.documents.collections import Collections


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "papers"
    (path / "flat").mkdir(parents=True)
    (path / "flat" / "lease.md").write_text("# Deposit\nThe deposit is 900 euros.")
    (path / "car.txt").write_text("The tyres were changed in March.")
    (path / "vet.txt").write_text("The dog gets one tablet a day.")
    return path


@pytest.fixture
def collections(folder):
    collections = Collections()
    collections.add(folder, "home")
    collections.update("home", Cancel())
    return collections


@pytest.fixture
def found(collections):
    def files(query, embedder=None):
        hits = collections.search(["home"], query, 10, Cancel(), embedder)
        return [hit.passage.file for hit in hits if hit.is_relevant]

    return files
