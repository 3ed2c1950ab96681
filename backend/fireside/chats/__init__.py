"""Saved chats: the database, search, attachments and export."""
