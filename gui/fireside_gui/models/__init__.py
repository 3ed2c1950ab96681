"""Choosing and getting a model."""
