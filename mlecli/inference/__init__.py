"""How sure the estimates are: standard errors and tests."""
