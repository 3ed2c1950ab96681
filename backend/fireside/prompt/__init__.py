"""From a conversation to tokens: templates, and keeping the user's text as text."""
