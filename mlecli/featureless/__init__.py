"""Priors for a fit with no features: on the probabilities of a coin or a die, or on a mean."""
