"""The work that a bad format could crash or hang. It runs only in a helper process."""
