"""Plans for the listed models, none of which is loaded.

Their dry loads happen in a helper process, since a damaged file can make llama.cpp abort, and the
sizes are kept on disk.
"""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import xxhash

from fireside.files.paths import data_folder
from fireside.files.record import Record
from fireside.models.listing import LocalModel
from fireside.models.projector import inspect_projector
from fireside.models.projector_size import projector_bytes
from fireside.process.helper import HelperProcess
from fireside.sizing.defaults import with_defaults
from fireside.sizing.explain import explained
from fireside.sizing.free_memory import FreeMemory
from fireside.sizing.model_sizes import ModelSizes, measure
from fireside.sizing.planner import Planner, planner_for
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import ModelError, StorageError
from fireside.values.plan import LoadPlan

_FORMAT_VERSION = 1


class Plans:
    """Plans leave out adapters, a draft model and tuning. Close this to end the helper."""

    def __init__(self) -> None:
        self._helper = HelperProcess(
            "fireside.models", lambda cause: ModelError(f"The engine cannot size it. {cause}")
        )
        self.close = self._helper.close

    def of(self, model: LocalModel, engine: Engine, free: FreeMemory, cancel: Cancel) -> LoadPlan:
        def on(on_gpu: bool) -> Planner:
            settings = with_defaults(engine, on_gpu=on_gpu)
            sizes = self._sizes(model, settings, cancel)
            return Planner(sizes, settings, free, projector_bytes=for_pictures)

        for_pictures = 0
        with suppress(ModelError):  # Loading the model will say what is wrong.
            if path := engine.mmproj or model.projector:
                for_pictures = projector_bytes(inspect_projector(Path(path)))
        return explained(planner_for(on, engine, free))

    def _sizes(self, model: LocalModel, engine: Engine, cancel: Cancel) -> ModelSizes:
        from fireside.native.runtime import VERSION

        # A context up to the trained length lies between the samples that are taken anyway.
        is_beyond = (engine.context or 0) > model.trained_context
        engine = replace(engine, context=engine.context if is_beyond else None)
        settings = (engine.batch_size, engine.flash_attn, engine.cache_type, engine.parallel)
        name = xxhash.xxh3_64_hexdigest(ascii((str(model.path), engine.context, settings)).encode())
        record = Record(data_folder() / "sizes" / f"{name}.json", _FORMAT_VERSION)
        subject = f"{model.stamp} in {VERSION}"
        with suppress(StorageError, msgspec.ValidationError):
            if (kept := record.read()).get("subject") == subject:
                return msgspec.convert(kept.get("sizes"), ModelSizes)
        sizes: ModelSizes = self._helper.call(
            "plans.measure_in_helper", model.path, engine, cancel=cancel
        )
        with suppress(StorageError):  # Then it is only measured again.
            record.update(lambda it: it.update(subject=subject, sizes=msgspec.to_builtins(sizes)))
        return sizes


def measure_in_helper(path: Path, engine: Engine) -> ModelSizes:
    from fireside.models.inspect import inspect_model

    os.environ["FIRESIDE_NO_GPU"] = "1"  # A driver would take memory that is being planned for.
    return measure(inspect_model(path).outline, engine)
