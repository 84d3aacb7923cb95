"""Changing a build file as text, in its own style: items, statements and branches."""
