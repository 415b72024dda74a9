"""From a typed table to the blocks of rows that the solvers see."""
