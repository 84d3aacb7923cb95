"""Every module here is imported, and its `@rule` functions are the rules."""
