"""How to run one of our own modules in a new process, from source or from a bundle."""

import os
import sys


def command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def environment() -> dict[str, str]:
    """Return one in which the process imports what this one does."""
    if getattr(sys, "frozen", False):
        return dict(os.environ)
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
