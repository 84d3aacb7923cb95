"""Finding the rows of a worktree."""

from relcon.matrix.row import Matrix, Row
from relcon.project import Project
from relcon.sources.worktree import Worktree


def scan(project: Project, tree: Worktree) -> Matrix:
    """The rows by path, and what could not be read."""
    return Matrix()


def rows(project: Project, tree: Worktree) -> tuple[Row, ...]:
    return scan(project, tree).rows
