"""The tools that need no set-up."""
