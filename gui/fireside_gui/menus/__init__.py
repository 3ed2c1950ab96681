"""The menu bar and the context menus. All that a click can do is here too, with its keys."""
