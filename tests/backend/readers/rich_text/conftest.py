import pytest

from fireside.readers.sandboxed import dispatch


@pytest.fixture
def reports():
    return []


@pytest.fixture
def read(tmp_path, reports):
    """Read in this process, which is quicker than in the helper."""

    def write_and_read(content, name="file", encoding=""):
        (tmp_path / name).write_bytes(content)
        return dispatch.read(tmp_path / name, name, encoding, lambda *done: reports.append(done))

    return write_and_read
