"""From Markdown to styled parts, without any widget."""
