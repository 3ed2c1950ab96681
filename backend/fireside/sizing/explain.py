"""A load plan in plain words, and what would make it better."""

from collections.abc import Iterator
from dataclasses import replace

from fireside.sizing.planner import SHORT_CHAT, Planner
from fireside.sizing.projector_plan import gpu_for_projector, projector_use, with_projector
from fireside.values.plan import LoadPlan, Placement
from fireside.values.wording import size


def explained(planner: Planner, plan: LoadPlan | None = None) -> LoadPlan:
    """Return a plan, by default the planner's own, with its `summary` and its `advice`."""
    plan = plan or with_projector(planner, planner.plan())
    advice = (*_advice(planner, plan), *_advice_on_pictures(planner, plan))
    return replace(plan, summary=tuple(_summary(planner, plan)), advice=advice)


def where(planner: Planner, placement: Placement) -> str:
    """Return the words that follow "The model runs"."""
    names = dict(placement.gpus)
    gpus = " and ".join(each.description for each in planner.free.gpus if each.name in names)
    layers = len(planner.sizes.dense)
    if not gpus:
        return "on the CPU"
    if placement.gpu_layers < layers:  # The output goes first, and is not one of the layers here.
        share = f"{placement.gpu_layers - 1} of its {layers - 1} layers"
        experts = " and the experts" if placement.cpu_experts else ""
        return f"with {share} on {gpus}, and the rest{experts} on the CPU"
    if placement.cpu_experts:
        share = f"{placement.cpu_experts} of its {layers - 1} layers"
        return f"on {gpus}, with the experts of {share} in RAM"
    return f"wholly on {gpus}"


def _summary(planner: Planner, plan: LoadPlan) -> Iterator[str]:
    yield f"It runs {where(planner, plan.placement)}."
    trained, longest = planner.sizes.trained_context, plan.longest_context
    share = "the length" if longest == trained else f"against the {trained:,}"
    yield f"A chat can reach {longest:,} tokens, {share} that it was trained for."
    if plan.context < longest:
        yield f"Past {plan.context:,} tokens, more of the model moves to RAM, and it slows down."
    if plan.projector_bytes:
        yield _about_pictures(planner, plan)
    if plan.fit == "too large":
        yield "It does not fit in the free memory, so it may be very slow or fail."


def _about_pictures(planner: Planner, plan: LoadPlan) -> str:
    gpus = {each.name: each.description for each in planner.free.gpus}
    place, room = gpus.get(plan.projector_gpu, "the CPU"), plan.context_with_pictures
    is_shorter = room < plan.context and not _ram_lacking_for_pictures(planner, plan)
    less = f" and leaves room for {room:,} tokens" if is_shorter else ""
    takes = size(plan.projector_bytes)
    return f"Pictures are encoded on {place}, by a projector that takes {takes}{less}."


def _ram_lacking_for_pictures(planner: Planner, plan: LoadPlan) -> int:
    use = planner.use(plan.placement, planner.short_chat(plan.longest_context))
    needed = planner.ram_needed(use + projector_use(planner, plan.projector_gpu))
    return max(0, needed - planner.free.ram)


def _advice_on_pictures(planner: Planner, plan: LoadPlan) -> Iterator[str]:
    if not plan.projector_bytes or plan.fit == "too large":
        return
    if lack := _ram_lacking_for_pictures(planner, plan):
        yield f"Pictures need {size(lack)} more RAM than is free."
    placement, short = plan.placement, planner.short_chat(plan.longest_context)
    if not placement.gpus or gpu_for_projector(planner, placement, short):
        return
    if setting := _setting_that_frees_gpu(planner, plan, short):
        yield f"Setting {setting} would encode pictures faster, on the GPU, but slow down text."


def _setting_that_frees_gpu(planner: Planner, plan: LoadPlan, short: int) -> str:
    """Plan as if the projector were on the largest GPU already, and name what that changes."""
    first, taken = planner.free.gpus[0], plan.projector_bytes * 8 // 7  # The margin shrinks too.
    free = planner.free.with_gpus(lambda it: it.free - taken * (it == first))
    unset = replace(planner.engine, gpu_layers=None)
    wanted = replace(planner, free=free, engine=unset).place(short)
    if wanted.gpu_layers < plan.placement.gpu_layers:
        words = f"GPU layers to {wanted.gpu_layers}"
        engine = replace(planner.engine, gpu_layers=wanted.gpu_layers)
    else:
        words = f"Experts in RAM to {wanted.cpu_experts}"
        engine = replace(planner.engine, n_cpu_moe=wanted.cpu_experts)
    changed = replace(planner, engine=engine)
    result = with_projector(changed, changed.plan())
    return words if result.projector_gpu and result.fit != "too large" else ""


def _advice(planner: Planner, plan: LoadPlan) -> Iterator[str]:
    if own := list(_about_settings(planner, plan)):
        yield from own
        return
    short, sizes = planner.engine.context or min(SHORT_CHAT, plan.context), planner.sizes
    remedy = "Close other programs, or choose a smaller quantization."
    if (lack := planner.ram_needed(planner.use(plan.placement, short)) - planner.free.ram) > 0:
        yield f"It needs {size(lack)} more RAM than is free. {remedy}"
    elif lack := planner.gpu_shortfall(short):
        yield f"With {size(lack)} more free on the GPU, all of it would run there. {remedy}"
    if plan.fit != "too large" and not planner.engine.context:
        trained = sizes.trained_context
        if plan.longest_context < trained:
            use = planner.use(planner.place(trained), trained)
            if (lack := planner.ram_needed(use) - planner.free.ram) > 0:
                yield f"With {size(lack)} more RAM free, a chat could reach {trained:,} tokens."
        if plan.context < trained and planner.engine.cache_type in ("auto", "f16", "bf16"):
            yield "Setting Cache type to q8_0 nearly halves the memory that a long chat takes."


def _about_settings(planner: Planner, plan: LoadPlan) -> Iterator[str]:
    """Name the settings of the user's that leave the plan worse than Fireside's own would be."""
    engine = planner.engine
    if engine.context:
        automatic = replace(planner, engine=replace(engine, context=None)).plan()
        if automatic.fit != "too large" and (
            automatic.longest_context > engine.context or plan.fit == "too large"
        ):
            is_slower = automatic.context < automatic.longest_context
            slower = f", and slow down past {automatic.context:,}" if is_slower else ""
            yield (
                f"The context size is set to {engine.context:,}. On Automatic, it would grow with "
                f"the chat, up to {automatic.longest_context:,}{slower}."
            )
    unset = replace(engine, gpu_layers=None, cpu_moe=False, n_cpu_moe=None)
    if unset != engine and planner.free.gpus:
        automatic = replace(planner, engine=unset, may_use_gpus=True).plan()
        is_better = automatic.fit != "too large" and (
            plan.fit == "too large"
            or automatic.use.ram < planner.use(plan.placement, plan.context).ram
        )
        if is_better and automatic.placement != plan.placement:
            place = where(planner, automatic.placement)
            yield f"With the GPU layers and experts on Automatic, it would run {place}."
