"""Where Fireside keeps things, and how it reads and writes them."""
