"""Where arch lists, artifacts and runners meet: targets, what-if, the size solver."""
