"""Build matrices: finding their rows in a worktree, and editing them."""
