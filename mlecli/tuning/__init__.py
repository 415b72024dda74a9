"""The strength of the prior: given, by cross-validation, or by the evidence."""
