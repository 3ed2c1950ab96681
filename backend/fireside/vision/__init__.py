"""Pictures for a local model: their tokens, encoding their tiles, and keeping the result."""
