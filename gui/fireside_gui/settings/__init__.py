"""The settings panel, the preferences, and the editors of templates and formats."""
