"""Shading a reply's words by probability, and the alternatives to each."""
