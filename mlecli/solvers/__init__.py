"""The optimisers. They see rows only through `Rows`, and never print."""
