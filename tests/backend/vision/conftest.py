from contextlib import closing

import pytest

from fireside.native.projector import Projector
from tests.mtmd_reference import Reference
from tests.tiny_vision import projector_of


@pytest.fixture
def reference_for(cleanup):
    return lambda model: cleanup.enter_context(closing(Reference(model, projector_of(model))))


@pytest.fixture
def encoded(monkeypatch):
    """The embeddings of each tile that has been encoded to its end, as bytes."""
    tiles, encode = [], Projector.encode

    def recording(*arguments):
        embeddings = encode(*arguments)
        tiles.append(embeddings.tobytes())
        return embeddings

    monkeypatch.setattr(Projector, "encode", recording)
    return tiles
