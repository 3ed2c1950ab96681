"""Finding the passages that answer a question, in long attachments and in collections."""
