"""Estimating a projector's memory from its header. The bindings have no dry load for one."""

from fireside.models.projector import ProjectorFile

# Where a picture of any size is one tile, llama.cpp reserves for about a screenshot in full HD.
_USUAL_PATCHES = 4 * 46 * 46
_OF_ANY_SIZE = ("qwen", "gemma4", "glm", "kimi", "pixtral")
_FLOAT, _HALF = 4, 2


def projector_bytes(projector: ProjectorFile | None) -> int:
    """Return the bytes of its weights and its compute buffer."""
    return sum(projector.header.tensors.values()) + compute_bytes(projector) if projector else 0


def compute_bytes(projector: ProjectorFile) -> int:
    """With flash attention, the peak is in a feed-forward layer, with three copies of the input."""
    setting, patches = projector.setting, _patches_in_tile(projector)
    is_gated = "v.blk.0.ffn_gate.weight" in projector.header.tensors
    hidden = setting("feed_forward_length") * (3 if is_gated else 1)
    # Each deepstack layer's output, a row for four patches, is kept and then copied.
    kept = 2 * projector.deepstack_layers * setting("projection_dim") // 4
    window_mask = patches**2 * (_FLOAT + _HALF) if setting("n_wa_pattern") else 0
    return patches * (hidden + 3 * setting("embedding_length") + kept) * _FLOAT + window_mask


def _patches_in_tile(projector: ProjectorFile) -> int:
    area = max(1, projector.setting("patch_size")) ** 2
    if most_pixels := projector.setting("image_max_pixels"):
        return min(most_pixels // area, _USUAL_PATCHES)
    if projector.kind.startswith(_OF_ANY_SIZE) or projector.setting("spatial_merge_size"):
        return _USUAL_PATCHES
    return projector.setting("image_size") ** 2 // area
