"""Where a projector goes. It is loaded at the first picture, so it takes only what a chat leaves.

The model's placement and its longest chat are therefore those that it has without a projector.
"""

from dataclasses import replace

from fireside.sizing.free_memory import FreeMemory
from fireside.sizing.planner import Planner
from fireside.values.plan import LoadPlan, MemoryUse, Placement


def with_projector(planner: Planner, plan: LoadPlan) -> LoadPlan:
    """Count the projector in a plan for text alone."""
    if not (size := planner.projector_bytes):
        return plan
    placement, short = plan.placement, planner.short_chat(plan.longest_context)
    gpu = gpu_for_projector(planner, placement, short)

    def use(cells: int) -> MemoryUse:
        return planner.use(placement, cells) + projector_use(planner, gpu)

    def has_room(cells: int) -> bool:
        has_ram = planner.ram_needed(use(cells)) <= planner.free.ram
        return has_ram and (not gpu or planner.spare(placement, cells)[gpu] >= size)

    lengths = (each for each in planner.context_lengths() if each <= plan.context)
    context = max([short, *filter(has_room, lengths)])
    return replace(
        plan,
        projector_bytes=size,
        projector_gpu=gpu,
        context_with_pictures=context,
        use=plan.use.or_more(use(context)),
        need=plan.need + size,
        fit="tight" if plan.fit == "fits" and planner.is_tight(use(short)) else plan.fit,
    )


def gpu_for_projector(
    planner: Planner, placement: Placement, cells: int, sequences: int = 1
) -> str:
    """Return the GPU with the most room beside the model, or "" if none has enough."""
    spare = planner.spare(placement, cells, sequences) if placement.gpus else {}
    enough = (name for name, room in spare.items() if room >= planner.projector_bytes)
    return max(enough, key=spare.__getitem__, default="")


def moved_to(plan: LoadPlan, gpu: str) -> LoadPlan:
    """Return the plan with the projector where it has come to be."""
    if gpu == plan.projector_gpu:
        return plan
    room = plan.context_with_pictures if gpu else plan.context
    return replace(plan, projector_gpu=gpu, context_with_pictures=room)


def left_beside(planner: Planner, gpu: str | None, now: FreeMemory) -> FreeMemory:
    """Keep all the room of a projector on this GPU, since its buffer grows with the pictures."""
    left = {
        it.name: it.free - planner.projector_bytes for it in planner.free.gpus if it.name == gpu
    }
    return now.with_gpus(lambda it: min(it.free, left.get(it.name, it.free)))


def projector_use(planner: Planner, gpu: str) -> MemoryUse:
    """Return what it takes on this GPU or, with none, in RAM."""
    size = planner.projector_bytes
    return MemoryUse(0, {gpu: size}) if gpu else MemoryUse(size)
