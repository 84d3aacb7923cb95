"""GitHub's REST API, through PyGithub, which no other package imports."""
