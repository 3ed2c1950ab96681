"""Collections, and the passages that a reply was given."""
