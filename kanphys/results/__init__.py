"""The typed options and results, and their files."""
