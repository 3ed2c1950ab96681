"""A converted SmolVLM that scales a picture to one tile, and not to as many as sixteen."""

import shutil

import gguf


def with_single_tile(model, folder):
    """Put `model` into `folder`, with a changed copy of its projector. Return its path there."""
    projector = shutil.copy(model.with_name(f"mmproj-{model.name}"), folder)
    fields = gguf.GGUFReader(projector, "r+").fields
    longest_edge = fields["clip.vision.preproc_image_size"].parts[-1]
    longest_edge[0] = fields["clip.vision.image_size"].contents()
    longest_edge.flush()
    shutil.copy(model, folder)
    return folder / model.name
