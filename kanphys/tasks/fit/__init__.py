"""`fit`: from a table to a law."""
