"""A project's text files: finding them, and reading them with their positions kept."""
