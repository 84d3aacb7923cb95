"""The queue of a release branch, and the picks, reverts and pull requests that come of it."""

from relcon_screens.picks.pane import PicksPane

__all__ = ["PicksPane"]
