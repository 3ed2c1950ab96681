"""The tools that Fireside runs for a model, and the steps between one reply and the next."""
