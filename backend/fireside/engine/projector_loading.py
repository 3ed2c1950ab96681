"""Loading a model's projector where its plan has left room, once there is a picture."""

from typing import TYPE_CHECKING

from fireside.engine.allocator import Allocator
from fireside.engine.planning import Planning
from fireside.values.cancel import Cancel
from fireside.values.errors import ModelError
from fireside.vision.encoder import Encoder
from fireside.vision.image_tokenizer import ImageTokenizer

if TYPE_CHECKING:
    from fireside.native.projector import Projector


def new_encoder(planning: Planning, allocator: Allocator) -> Encoder | None:
    """Return the encoder of a model that can see. Nothing is read yet."""
    if planning.projector is None:
        return None
    path, context = planning.projector.path, allocator.context

    def load_on(gpu: str, cancel: Cancel) -> "Projector":
        from fireside.native.projector import Projector  # Here, as it loads another library.

        return Projector(path, context.weights, context.threads, gpu, context.batch_size, cancel)

    def load(cancel: Cancel) -> "Projector":
        gpu = allocator.projector_gpu
        try:
            projector = load_on(gpu, cancel)
        except ModelError:
            if not gpu:
                raise
            gpu, projector = "", load_on("", cancel)
        if allocator.plan.projector_gpu and not gpu:
            allocator.notices.append("The GPU has no room for the projector, so pictures are slow.")
        allocator.projector_loaded_on = gpu
        return projector

    return Encoder(ImageTokenizer(path, load), uses_disk=planning.engine.cache)
