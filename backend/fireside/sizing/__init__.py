"""How much RAM or GPU memory a model needs, and how much is free."""
