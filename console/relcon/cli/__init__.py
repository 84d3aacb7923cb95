"""One module per command, each with a `command`; and how their results are shown."""
