"""Draws from the posterior, by Hamiltonian Monte Carlo in coordinates where it is nearly normal."""
