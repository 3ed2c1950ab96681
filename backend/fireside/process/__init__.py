"""A child process for work that bad input could crash or hang."""
