"""From a typed table to the rows of a fit: roles, gaps, levels and scaling."""
