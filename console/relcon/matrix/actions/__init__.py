"""GitHub Actions workflows, as `readers/actions.py` needs to understand them."""
