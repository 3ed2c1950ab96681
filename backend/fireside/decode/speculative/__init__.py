"""Guessing the next tokens, so that one batch can verify several."""
