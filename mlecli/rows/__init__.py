"""The rows of a fit, in blocks, and the one door through which they are visited."""
