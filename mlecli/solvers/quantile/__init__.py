"""Absolute and pinball error, by an interior-point method."""
