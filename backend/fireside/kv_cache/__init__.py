"""The KV cache, kept in step with the text: slots, checkpoints and states on disk."""
