"""The Textual console of relcon."""
