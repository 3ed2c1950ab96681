"""Whether a second model can be loaded beside the one that is loaded already."""

from dataclasses import replace
from pathlib import Path

from fireside.engine.planning import Planning
from fireside.models.inspect import inspect_model
from fireside.sizing.free_memory import free_memory
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.events import ignore_progress
from fireside.values.info import ModelInfo


def fits_beside(loaded: ModelInfo, path: Path, engine: Engine, tokens: int, cancel: Cancel) -> bool:
    """Return whether it would take a chat of `tokens` there, and run as fast as it would alone."""
    planning = Planning(inspect_model(path), engine)
    planning.find_companions(cancel, ignore_progress)
    free = free_memory(asks_gpus=engine.gpu_layers != 0)
    # The system counts mapped weights as free, but taking their room would slow both models.
    mapped = min(loaded.plan.weights_bytes, max(0, loaded.plan.use.ram - loaded.held.ram))
    alone = planning.planner(free.plus(loaded.held)).plan()
    beside = planning.planner(replace(free, ram=max(0, free.ram - mapped))).plan()
    return (
        beside.fit == "fits"
        and beside.context >= min(tokens, alone.context)
        and beside.placement.gpu_layers >= alone.placement.gpu_layers
        and beside.placement.cpu_experts <= alone.placement.cpu_experts
    )
