"""The readers, which run in a helper process since a file could crash or hang them."""
