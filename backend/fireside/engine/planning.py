"""Planning a load, before any weight is read."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fireside.engine.tuning import remembered
from fireside.kv_cache.fingerprint import fingerprint
from fireside.models.inspect import ModelFile, inspect_adapter, inspect_model
from fireside.models.locate import locate
from fireside.models.projector import ProjectorFile, choose_projector, named_projector
from fireside.models.projector_search import ProjectorSearch
from fireside.models.projector_size import projector_bytes
from fireside.native.tensor_limit import largest_tensor
from fireside.sizing.defaults import with_defaults
from fireside.sizing.explain import explained
from fireside.sizing.free_memory import FreeMemory
from fireside.sizing.model_sizes import compute_on_gpus, measure
from fireside.sizing.planner import Correction, Planner, planner_for
from fireside.sizing.projector_plan import with_projector
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine, adapters_of
from fireside.values.errors import ModelError
from fireside.values.events import OnProgress
from fireside.values.plan import LoadPlan


@dataclass
class Planning:
    """A model that is to be loaded, with its settings and the files that go with it."""

    file: ModelFile
    engine: Engine
    is_for_server: bool = False
    draft: ModelFile | None = field(init=False, default=None)
    adapters: list[tuple[Path, float]] = field(init=False, default_factory=list)
    projector: ProjectorFile | None = field(init=False, default=None)
    projector_problem: str = field(init=False, default="")
    """Why a projector that was found cannot be used."""

    def __post_init__(self) -> None:
        self.identity = identity_of(*self.file.shards)

    def find_companions(self, cancel: Cancel, progress: OnProgress) -> None:
        """Check the projector, the adapters and the draft model, which may need a download."""
        engine = self.engine
        if engine.mmproj is not None:
            self.projector = named_projector(Path(engine.mmproj), self.file)
        else:
            candidates = ProjectorSearch(cancel).candidates(self.file.path)
            self.projector, self.projector_problem = choose_projector(self.file, candidates)
        self.adapters = [(inspect_adapter(Path(it)), scale) for it, scale in adapters_of(engine)]
        if engine.draft_model is not None and engine.speculate != "off":
            self.draft = inspect_model(locate(engine.draft_model, cancel, progress))

    def tuning_subject(self, on_gpu: bool) -> str:
        layers = -1 if self.engine.gpu_layers is None else self.engine.gpu_layers
        return f"{self.identity} on {layers if on_gpu else 0} GPU layers"

    def draft_engine(self, on_gpu: bool) -> Engine:
        own = Engine(threads=self.engine.threads, context=self.engine.context, parallel=1)
        return with_defaults(own, on_gpu=on_gpu)

    def planner(self, free: FreeMemory, *, is_real: bool = True) -> Planner:
        """Do the dry loads. Unless `is_real`, the GPUs of `free` are only supposed."""

        def on(on_gpu: bool) -> Planner:
            engine, draft = self._settings(on_gpu), self.draft
            return Planner(
                measure(self.file.outline, engine),
                engine,
                free,
                draft=measure(draft.outline, self.draft_engine(on_gpu)) if draft else None,
                adapter_bytes=sum(path.stat().st_size for path, _ in self.adapters),
                projector_bytes=projector_bytes(self.projector),
            )

        planner = planner_for(on, self.engine, free)
        return self._checked_on_gpus(planner) if is_real else planner

    def exact_plan(self, free: FreeMemory, *, is_real: bool) -> LoadPlan:
        """Return the plan with its sizes from a dry load at its very context, to be shown."""
        planner = self.planner(free, is_real=is_real)
        plan = planner.plan()
        sizes = measure(self.file.outline, planner.engine, also_at=[plan.context])
        exact = replace(
            plan,
            kv_cache_bytes=int(sizes.cache(plan.context).sum()),
            compute_bytes=sizes.compute(plan.context),
            use=replace(planner, sizes=sizes).use(plan.placement, plan.context),
        )
        return explained(planner, with_projector(planner, exact))

    def _settings(self, on_gpu: bool) -> Engine:
        tuned = remembered(self.tuning_subject(on_gpu), self.engine)
        if self.is_for_server:  # Tuning times one reply at a time.
            tuned = replace(tuned, flash_attn=self.engine.flash_attn)
        return with_defaults(tuned, on_gpu=on_gpu, is_for_server=self.is_for_server)

    def _checked_on_gpus(self, planner: Planner) -> Planner:
        """A GPU's compute buffer depends on its backend, so a dry load there has the last word."""
        if not planner.may_use_gpus:
            return planner
        limit = min(largest_tensor(each.name) for each in planner.free.gpus)
        plan = (planner := replace(planner, largest_tensor=limit)).plan()
        if not plan.placement.gpus:
            return planner
        real = compute_on_gpus(self.file.outline, planner.engine, plan.placement, plan.context)
        assumed = planner.assumed_compute(plan.context, plan.is_split)
        extra = {name: size - assumed for name, size in real.items()}
        return replace(planner, correction=Correction(extra, plan.is_split))


def identity_of(*paths: Path) -> str:
    try:
        return fingerprint(paths)
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from error
