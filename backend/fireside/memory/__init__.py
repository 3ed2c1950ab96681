"""The model's memory, kept in step with the text."""
