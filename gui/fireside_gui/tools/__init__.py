"""Choosing tools, and managing their servers and grants."""
