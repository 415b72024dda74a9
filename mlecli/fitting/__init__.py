"""The whole fit, from a design to its frozen result."""
