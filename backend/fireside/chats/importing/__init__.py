"""Bringing chats in: our own exports, and those of other apps."""
