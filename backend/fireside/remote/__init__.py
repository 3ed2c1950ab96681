"""Models on other computers, reached through OpenAI's API."""
