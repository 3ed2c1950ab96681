"""Converting a checkpoint into Fireside's folder of models."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from fireside.files.disk import explaining_failure, rename, require_space
from fireside.files.paths import models_folder
from fireside.models import names, owned
from fireside.models.convert.converter import QUANTIZATION, Converter
from fireside.models.download import locked
from fireside.models.repository import WEIGHT_FILES
from fireside.values.cancel import Cancel
from fireside.values.errors import DownloadError
from fireside.values.events import OnProgress


def convert_folder(folder: Path, cancel: Cancel, progress: OnProgress) -> Path:
    """Convert a checkpoint on this computer, which is left as it is. Return the model's path."""
    folder = folder.resolve()
    weights = sorted(filter(Path.is_file, folder.glob(WEIGHT_FILES)))
    if not weights:
        raise DownloadError(f"The folder {folder} holds no model in safetensors format.")
    converter = Converter(folder, folder.name)
    # Many checkpoints have one name, and one that has changed must not replace its earlier self.
    files = sorted(filter(Path.is_file, folder.iterdir()))
    stamp = ascii([(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in files])
    key = hashlib.sha256(stamp.encode()).hexdigest()[:8]
    target = (
        models_folder()
        / owned.LOCAL_OWNER
        / f"{folder.name}-{key}"
        / f"{folder.name}-{QUANTIZATION}.gguf"
    )
    with explaining_failure(target), locked(target.with_name(f".{key}.lock"), cancel):
        if not is_converted(converter, target):
            size = sum(each.stat().st_size for each in weights)
            require_space(target.parent, round(size * names.CONVERTED_SHARE))
            install(converter, weights, target, cancel, progress)
        owned.note_download(target, "", converter.projector_beside(target))
    return target


def is_converted(converter: Converter, target: Path) -> bool:
    return all(each.exists() for each in _files(converter, target))


def install(
    converter: Converter,
    weights: Sequence[Path],
    target: Path,
    cancel: Cancel,
    progress: OnProgress,
) -> None:
    """Convert to `target`. The files get their names only once all are whole, the model's last.

    The caller holds a lock on the target.
    """
    unfinished = target.with_name(".converting") / "model.part"
    unfinished.parent.mkdir(exist_ok=True)
    try:
        converter.convert(weights, unfinished, cancel, progress)
        for part, file in zip(
            _files(converter, unfinished), _files(converter, target), strict=True
        ):
            if not file.exists():  # One that is there may be in use.
                rename(part, file)
    finally:
        shutil.rmtree(unfinished.parent)


def _files(converter: Converter, model: Path) -> list[Path]:
    return list(filter(None, (converter.projector_beside(model), model)))
