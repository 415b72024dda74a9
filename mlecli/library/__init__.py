"""The Python library: a call for each command, and the results that they return."""
