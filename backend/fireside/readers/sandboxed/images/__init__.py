"""Decoding a picture, and making a clean file of it."""
