"""Absorbed effects: one for every level, with no prior, and none of them listed."""
