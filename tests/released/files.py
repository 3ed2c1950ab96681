"""Access to `frozen/`, which the first release wrote. Nothing in that folder may change."""

import json
import os
import shutil
from pathlib import Path

from tests import tiny_models

FROZEN = Path(__file__).with_name("frozen")
_WRITTEN_UNDER = "/tmp/fireside-release"


def frozen_text(name):
    return (FROZEN / name).read_bytes().decode()


def frozen_json(name):
    return json.loads(frozen_text(name))


def install(home):
    """Make `home` the released data folder, and return its model, which is generated again."""
    shutil.copytree(FROZEN / "home", home)
    here = json.dumps(home.parent.as_posix())[1:-1].encode()
    for name in ("settings.json", "models.json"):
        (home / name).write_bytes((home / name).read_bytes().replace(_WRITTEN_UNDER.encode(), here))
    model = tiny_models.write_random(home / "models" / "acme" / "tiny" / "tiny.gguf", "attention")
    os.utime(model, (1e9, 1e9))
    return model
