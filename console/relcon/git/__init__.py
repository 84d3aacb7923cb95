"""Git, through GitPython, which no other package imports."""
