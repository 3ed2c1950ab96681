"""Data only: templates, the model catalogue, icons and the style sheet."""
