"""Reading formatted documents with anydoc.

anydoc drops some of what changes a text's meaning, such as superscripts and comments. A module for
each format first rewrites those as ordinary text, and `markdown` writes out what anydoc then reads.
"""
