"""Fireside's version, which the packaging reads from here too."""

VERSION = "0.1.0"
