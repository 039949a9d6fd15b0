"""Whole jobs: from a case, a table or a problem to its result."""
