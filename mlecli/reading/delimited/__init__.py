"""Delimited text: its layout is settled from the head, then its pieces are parsed apart."""
