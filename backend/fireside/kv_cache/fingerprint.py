"""What tells one model file from another."""

from collections.abc import Iterable
from pathlib import Path

import xxhash

_SAMPLES, _SAMPLE_SIZE = 1024, 1 << 16


def fingerprint(paths: Iterable[Path]) -> str:
    """Hash sizes, modification times and content: all of it up to 64 MiB, else even samples."""
    digest = xxhash.xxh3_128()
    for path in paths:
        status = path.stat()
        digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        with path.open("rb") as file:
            for offset in range(0, status.st_size, max(_SAMPLE_SIZE, status.st_size // _SAMPLES)):
                file.seek(offset)
                digest.update(file.read(_SAMPLE_SIZE))
    return digest.hexdigest()
