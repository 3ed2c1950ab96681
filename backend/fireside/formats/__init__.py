"""Constraints on a reply: checking a format, and following it a token at a time."""
