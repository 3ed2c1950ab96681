"""How each family of models writes a tool call: a grammar for it, and a parser."""
