"""Queues, picks and reverts: workflows over git and GitHub."""
