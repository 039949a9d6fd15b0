"""The command `uvalue`."""
