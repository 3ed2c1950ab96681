"""Saved chats: the database, search and export."""
