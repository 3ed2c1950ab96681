"""The settings panel and the templates."""
