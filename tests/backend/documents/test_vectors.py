import numpy as np
import pytest

from fireside import Cancel, CancelledError
from fireside.documents.index_file import locked
from fireside.files.paths import data_folder


class Topics:
    """Embeds by topic. As with real models, even unrelated texts have much in common."""

    TOPICS = (("dog", "puppy"), ("tyres", "wheels"), ("deposit", "bond"))

    def __init__(self, identity="topics"):
        self.identity, self.texts = identity, []

    def embed(self, texts, kind, cancel):
        self.texts += texts
        rows = np.array([self._row(text, kind) for text in texts], np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def _row(self, text, kind):
        topics = [any(word in text for word in words) for words in self.TOPICS]
        return [1.5, *topics, *(not any(topics) and kind == each for each in ("query", "passage"))]


def embedded(collections, embedder):
    collections.update("home", Cancel())
    collections.embed("home", embedder, Cancel())
    return embedder


def test_meaning_finds_what_words_do_not(collections, found):
    model = embedded(collections, Topics())
    assert (found("my puppy"), found("my puppy", model)) == ([], ["vet.txt"])
    assert found("the capital of Peru", model) == found("thanks!", model) == []
    assert found("March", model) == ["car.txt"]


def test_text_that_only_moved_is_not_embedded_again(collections, folder, found):
    embedded(collections, Topics())
    (folder / "vet.txt").rename(folder / "flat" / "pets.txt")
    (folder / "car.txt").unlink()
    with (folder / "flat" / "lease.md").open("a") as file:
        file.write("\n# Bicycle\nIt has new tyres.")
    model = embedded(collections, Topics())
    assert model.texts == ["# Bicycle\nIt has new tyres."]
    assert (found("puppy", model), found("wheels", model)) == (["flat/pets.txt"], ["flat/lease.md"])


def test_the_vectors_of_two_models_are_never_mixed(collections, found):
    old, new = embedded(collections, Topics()), Topics("reversed")
    new.TOPICS = old.TOPICS[::-1]
    assert (found("puppy", old), found("puppy", new)) == (["vet.txt"], [])
    embedded(collections, new)
    assert (found("puppy", old), found("puppy", new)) == ([], ["vet.txt"])
    assert collections.info("home").model == "reversed"


def test_embedding_resumes_where_it_stopped(collections, folder):
    for number in range(40):
        (folder / f"{number}.txt").write_text(f"Invoice {number}.")
    collections.update("home", Cancel())
    cancel = Cancel()
    with pytest.raises(CancelledError):
        collections.embed("home", Topics(), cancel, lambda it: it.done and cancel.set())
    done = collections.info("home").embedded
    assert 0 < done < 43
    assert len(embedded(collections, Topics()).texts) == 43 - done
    assert collections.info("home").embedded == 43


def test_a_passage_without_a_vector_is_not_outranked_for_that(collections, folder, found):
    model = embedded(collections, Topics())
    (folder / "new.txt").write_text("The dog has a new collar.")
    collections.update("home", Cancel())
    assert found("dog collar", model) == ["new.txt", "vet.txt"]


def test_whoever_waits_for_another_embedder_sees_its_progress(collections, folder):
    embedded(collections, Topics())
    (folder / "new.txt").write_text("The dog has a new collar.")
    collections.update("home", Cancel())
    seen, cancel = [], Cancel()

    def note(progress):
        seen.append((progress.done, progress.total))
        cancel.set()

    [index] = data_folder().glob("collections/*.db")
    with locked(index, "embed", Cancel()), pytest.raises(CancelledError):
        collections.embed("home", Topics(), cancel, note)
    assert seen == [(3, 4)]
