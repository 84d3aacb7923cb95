"""Data that ships with relcon: fact tables, log signatures, styles and the demo project."""
