"""Rows that can be predicted perfectly, and the limit of the fit as they are."""
