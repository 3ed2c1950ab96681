"""Show how a model would be loaded, here or with so much memory free."""

import argparse
import json
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fireside.cli import flags
from fireside.cli.console import Console, printable
from fireside.models.locate import locate
from fireside.sizing.free_memory import FreeMemory, Gpu, free_memory
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.plan import LoadPlan
from fireside.values.wording import size

if TYPE_CHECKING:
    from fireside.models.inspect import ModelFile

_SIZE = re.compile(r"0|(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])i?B?|B)", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [options] MODEL"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a listed name, or owner/repo[:quant]")
    add("--gpu-memory", metavar="SIZE", type=_bytes, help="suppose a GPU with this much free: 8G")
    add("--ram", metavar="SIZE", type=_bytes, help="suppose this much RAM is free: 16G, 500M")
    add("--json", action="store_true", help="print one object")
    flags.add_flags(parser, "engine", Engine)


def execute(arguments: argparse.Namespace) -> None:
    from fireside.engine.planning import Planning
    from fireside.models.inspect import inspect_model
    from fireside.native import runtime

    engine, is_real = Engine(**flags.given(arguments, Engine)), arguments.gpu_memory is None
    with Console() as console:
        file = inspect_model(locate(arguments.model, Cancel(), console.progress))
        planning = Planning(file, engine)
        planning.find_companions(Cancel(), console.progress)
        if is_real and (notice := runtime.gpu_notice()):
            console.say(f"fireside: {notice}")
    free = free_memory(asks_gpus=is_real)
    if arguments.ram is not None:
        free = replace(free, ram=arguments.ram)
    if arguments.gpu_memory:
        free = replace(free, gpus=(Gpu("GPU", "the GPU", arguments.gpu_memory),))
    plan = planning.exact_plan(free, is_real=is_real)
    print(
        json.dumps(_fields(plan), ensure_ascii=False) if arguments.json else _text(file, plan, free)
    )


def _fields(plan: LoadPlan) -> dict[str, Any]:
    return {
        "context": plan.context,
        "longest_context": plan.longest_context,
        "kv_cache_bytes": plan.kv_cache_bytes,
        "compute_bytes": plan.compute_bytes,
        "weights_bytes": plan.weights_bytes,
        "projector_bytes": plan.projector_bytes,
        "projector_gpu": plan.projector_gpu,
        "context_with_pictures": plan.context_with_pictures,
        "gpu_layers": plan.placement.gpu_layers,
        "cpu_experts": plan.placement.cpu_experts,
        "fits": plan.fit != "too large",
        "ram_bytes": plan.use.ram,
        "gpu_bytes": dict(plan.use.gpus),
        "summary": plan.summary,
        "advice": plan.advice,
    }


def _text(file: "ModelFile", plan: LoadPlan, free: FreeMemory) -> str:
    places = [(it.description, plan.use.gpus.get(it.name, 0), it.free) for it in free.gpus]
    room = plan.context_with_pictures
    limit = f", with up to {room:,} tokens" if room < plan.context else ""
    rows = [
        ("Weights", size(plan.weights_bytes)),
        ("KV cache", size(plan.kv_cache_bytes)),
        ("Compute buffer", size(plan.compute_bytes)),
        *([("Projector", size(plan.projector_bytes) + limit)] if plan.projector_bytes else []),
        *((f"On {name}", f"{size(use)} of {size(room)} free") for name, use, room in places if use),
        ("In RAM", f"{size(plan.use.ram)} of {size(free.ram)} free"),
    ]
    width = max(len(label) for label, _ in rows)
    table = [f"  {label:{width}}  {value}" for label, value in rows]
    paragraphs = (
        [f"{file.name} ({file.quantization or size(file.size)})", *plan.summary],
        [f"With {plan.context:,} tokens in the chat:", *table],
        plan.advice,
    )
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _bytes(text: str) -> int:
    """Memory is sold in powers of two, so 8G is what an 8 GB card has."""
    if not (found := _SIZE.fullmatch(text.strip())):
        raise argparse.ArgumentTypeError(f"give a size such as 8G or 500M, not {text!r}")
    return int(float(found[1] or 0) * 1024 ** " KMGT".index((found[2] or " ").upper()))
