"""Fireside's window. Private: the `fireside` command is the way in."""
