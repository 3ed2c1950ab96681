import io
import sys
from typing import NamedTuple

import pytest

from fireside.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as exit_:
            status = exit_.code
        return Result(status, *capsys.readouterr())

    return run
