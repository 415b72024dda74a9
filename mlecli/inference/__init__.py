"""How sure the estimates are: standard errors, tests and the evidence."""
