"""Reading the text of the user's files."""
