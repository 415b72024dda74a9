"""The fit itself: aliasing, separation, the strength of the prior, and uncertainty."""
