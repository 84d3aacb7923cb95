"""Toolkits, running a build, and remembering it."""
