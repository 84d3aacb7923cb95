"""`relcon.toml`, or `[tool.relcon]` in `pyproject.toml`."""
