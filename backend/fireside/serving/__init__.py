"""The OpenAI-compatible HTTP server, which turns requests into turns for the engine."""
