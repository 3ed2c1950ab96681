"""The OpenAI-compatible server: a thin door onto the worker."""
