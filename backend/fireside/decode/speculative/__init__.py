"""Speculative decoding: guessing the next tokens, so that one batch can verify several."""
