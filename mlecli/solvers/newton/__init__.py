"""Smooth losses, by Newton's method."""
