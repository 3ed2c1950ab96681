"""The engine settings that Fireside chooses where neither the user nor tuning has."""

from dataclasses import replace

from fireside.values.engine import Engine

# Stop takes effect between two operations of a batch on a CPU, and between batches on a GPU.
_CPU_BATCH = 64
_GPU_BATCH = 512  # As llama-server's.
_SERVER_BATCH = 256  # Prompts that arrive together then start their replies nearly together.


def with_defaults(engine: Engine, *, on_gpu: bool, is_for_server: bool = False) -> Engine:
    """Return the settings with the batch size and the kind of attention decided."""
    usual = _GPU_BATCH if on_gpu else _SERVER_BATCH if is_for_server else _CPU_BATCH
    # On a CPU, flash attention decodes one sequence slower at depth. But without it, each token
    # attends over the cells of all sequences, which costs more once there are several.
    # `FlashPrefill` switches it on for a long prompt.
    is_needed = on_gpu or is_for_server or engine.cache_type.startswith("q")
    is_off = engine.flash_attn == "auto" and not is_needed
    return replace(
        engine,
        batch_size=engine.batch_size or usual,
        flash_attn="off" if is_off else engine.flash_attn,
    )


def flash_batch_size(weights: int) -> int:
    """Flash attention gains with long batches. With a large model, they make progress coarse."""
    return 512 if weights < 1_000_000_000 else 256
