"""The command `wall`."""
